"""Target network: copies the online weights, or blends them in with `tau`."""

import keras

from muzero_tf import ops
from muzero_tf.compat.tracing import traced


class TargetUpdater:
    """Moves `target` towards `online` by `tau` after every `interval` updates."""

    def __init__(self, target: keras.Model, online: keras.Model, tau: float, interval: int) -> None:
        self._interval = interval
        self._move = traced(lambda: ops.soft_update(target.weights, online.weights, tau))

    def update_if_due(self, updates: int, new: int = 1) -> bool:
        """Takes the count of updates, `new` of them since the last call. Says whether it moved."""
        moves = updates // self._interval - (updates - new) // self._interval
        for _ in range(moves):
            self._move()
        return moves > 0
