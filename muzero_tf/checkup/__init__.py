"""`check`: plays an environment at random, and says what would go wrong in training."""
