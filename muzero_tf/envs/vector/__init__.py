"""Batches of environments, in this process or in subprocesses."""
