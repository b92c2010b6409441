"""The compiled train step, the replay learner and target networks."""
