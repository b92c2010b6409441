"""A saved agent as an HTTP service."""
