"""Discounted sums over time, kept apart for each environment of each actor."""

import numpy as np

from muzero_tf.core.contract import State


class RunningSums:
    """s[t] = discount s[t - 1] + x[t], carried from one segment to the next."""

    def __init__(self, discount: float) -> None:
        self._discount = discount
        self._last: dict[str, np.ndarray] = {}

    def extend(self, source: int, values: np.ndarray, restart: np.ndarray) -> np.ndarray:
        """`[T, B]` sums of a source's `[T, B]` values. A sum starts anew where `restart` is set."""
        last = self._last.get(str(source))
        if last is None or last.shape != values.shape[1:]:
            last = np.zeros(values.shape[1:], np.float32)
        sums = np.empty_like(values)
        for t, kept in enumerate(np.float32(self._discount) * ~restart):
            last = sums[t] = kept * last + values[t]
        self._last[str(source)] = last
        return sums

    def get_state(self) -> State:
        """The newest sums."""
        return dict(self._last)

    def set_state(self, state: State) -> None:
        """Restores what `get_state` gave."""
        self._last = dict(state)
