"""The contract between agents and the training loop, and the parts that agents share."""
