"""One run: its settings, the training loop, workers and devices."""
