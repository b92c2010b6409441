"""What a saved agent's `plan` does, and its `act` with the user's simulator."""
