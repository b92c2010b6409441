"""Fixed players that a two-player agent is scored against."""
