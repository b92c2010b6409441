"""What a policy would score, estimated from logs with no environment."""
