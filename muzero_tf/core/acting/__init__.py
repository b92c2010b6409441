"""Collecting experience and scoring a policy."""
