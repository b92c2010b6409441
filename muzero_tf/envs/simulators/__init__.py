"""The user's own environment as a model: copies of it that a search can step."""
