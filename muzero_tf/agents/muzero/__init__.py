"""MuZero (Schrittwieser et al., 2020). `docs/muzero.md` maps the paper onto these files.

`algorithm` lists the steps, which networks, model, mcts, targets and loss carry out. `policy` and
`learner` run them. `extensions/agent.py` joins all this, with any later ideas, into an agent.
"""
