"""Logs as a table. A row holds an observation, the action taken on it, and the reward after it."""
