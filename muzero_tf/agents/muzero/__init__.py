"""MuZero (Schrittwieser et al., 2020). `docs/muzero.md` maps the paper onto these files.

Read them in this order: config, networks, model, mcts, policy, targets, loss, learner. `variants/`
has the parts from later papers, and `agent.py` puts an agent together.
"""
