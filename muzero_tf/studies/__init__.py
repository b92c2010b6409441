"""Many runs at once: `compare` and `tune`."""
