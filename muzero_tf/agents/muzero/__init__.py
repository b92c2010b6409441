"""MuZero (Schrittwieser et al., 2020). `docs/muzero.md` maps the paper onto these files.

In reading order: networks, model, mcts, targets, loss, algorithm, policy, learner and config.
Later ideas are in `extensions/`, and no file here imports them.
"""
