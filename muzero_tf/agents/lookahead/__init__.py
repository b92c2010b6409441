"""An off-policy actor-critic that plans a few steps through a model of the observations."""
