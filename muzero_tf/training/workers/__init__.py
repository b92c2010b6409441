"""Workers, which collect experience and run evaluation episodes, and the way to reach them."""
