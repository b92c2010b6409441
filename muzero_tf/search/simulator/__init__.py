"""AlphaZero's search (Silver et al., 2018), whose model is a simulator that Python steps.

No compiled loop can call such a model, so these trees are NumPy arrays. Each operation serves every
tree of a batch, and one call of the network evaluates all their leaves. `records` has the model's
protocol, `forest` the arrays, `rules` pUCT and Gumbel, and `simulation` the loop.
"""
