"""Every use of a private name of TensorFlow, Keras or Ray. Each has a test."""
