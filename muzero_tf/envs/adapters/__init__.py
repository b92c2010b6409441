"""Other libraries' environments behind Gymnasium's interface."""
