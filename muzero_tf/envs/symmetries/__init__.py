"""Symmetries that an environment declares: reading them, testing them and applying them."""
