"""The run directory, checkpoints and their file format."""
