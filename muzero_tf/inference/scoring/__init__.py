"""`evaluate`: scoring a saved agent, and showing its episodes."""
