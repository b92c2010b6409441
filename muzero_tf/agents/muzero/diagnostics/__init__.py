"""What MuZero logs and draws. Nothing here affects learning."""
