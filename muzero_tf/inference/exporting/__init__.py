"""`export`: writing a saved agent as a model, and checking that model."""
