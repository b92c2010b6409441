"""Ideas from after the paper, one to a file, each with its own flags, layers and loss term.

An extension is a mixin that overrides steps of `algorithm.MuZero`. `agent.py` lists them, and
`config.py` joins their flags.
"""
