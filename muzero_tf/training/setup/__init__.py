"""From a request to a run's settings, and the checks that need no TensorFlow."""
