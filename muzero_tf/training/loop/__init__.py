"""The training loop, its judge, and the scores that close a run."""
