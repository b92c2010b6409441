"""Decides when the reasoner knows every task, and when it is stuck."""

import numpy as np

from muzero_tf.core.contract import State

_MEMORY = 40  # A task's share is a moving average over about this many of its updates.


class Warmup:
    """Follows the share of wholly right instances of each task.

    Attributes:
        shares: `[tasks]` the moving averages.
        updates: in this attempt.
        attempt: counted from 0.
    """

    def __init__(self, num_tasks: int, solved_share: float, patience: int) -> None:
        self._solved_share, self._patience = solved_share, patience
        self.shares = np.zeros(num_tasks)
        self.updates = self.attempt = 0

    def record(self, task: int, share: float) -> None:
        """Takes in one update's result."""
        self.shares[task] += (share - self.shares[task]) / _MEMORY
        self.updates += 1

    @property
    def attention(self) -> np.ndarray:
        """`[tasks]` factors on the tasks' probabilities, from 1 if solved up to 5."""
        return 1 + 4 * (1 - self.shares)

    @property
    def solved(self) -> bool:
        """Whether planning can begin."""
        return bool(self.shares.min() >= self._solved_share)

    @property
    def stuck(self) -> bool:
        """Whether this attempt has had its time."""
        return self.updates >= self._patience

    def restart(self) -> None:
        """Begins the next attempt."""
        self.shares, self.updates, self.attempt = np.zeros_like(self.shares), 0, self.attempt + 1

    def get_state(self) -> State:
        """The averages and the counters."""
        return {"shares": self.shares.copy(), "updates": self.updates, "attempt": self.attempt}

    def set_state(self, state: State) -> None:
        """Restores what `get_state` gave."""
        self.shares = state["shares"].copy()
        self.updates, self.attempt = state["updates"], state["attempt"]
