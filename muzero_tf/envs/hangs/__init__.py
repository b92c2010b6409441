"""Keeps an environment that never returns from holding up a run, or from outliving it."""
