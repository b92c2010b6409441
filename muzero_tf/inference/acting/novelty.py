"""How strange a state is: its distance from the nearest states of training."""

import numpy as np

from muzero_tf.envs import entries
from muzero_tf.envs.spaces import Observation
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.replay.buffer import ReplayBuffer

STRANGE = 0.99  # A novelty above this counts as strange.
_REFERENCES, _YARDSTICKS, _NEIGHBOURS = 8000, 2000, 5
_STRETCHES = 32
_RIDGE = 0.03  # Of an entry's variance. No direction counts as narrower than this.
_LEAST_DEVIATION = 1e-3  # As a share of an entry's size, for one that never varied.
_ROWS_AT_ONCE = 500


class Novelty:
    """Distances are whitened, so a state is far away if it breaks a relation between entries.

    Alternate stretches of replay serve as neighbours, and as the yardstick. Steps of one episode
    would make each other look more familiar than a new episode's are.
    """

    def __init__(self, spec: EnvSpec, replay: ReplayBuffer) -> None:
        self._leaves, table, rng = spec.leaves, replay.table, np.random.default_rng(0)
        ids = rng.permutation(len(table))
        is_odd = ids * _STRETCHES // len(table) % 2 > 0

        def stored(chosen: np.ndarray) -> np.ndarray:
            frames, _ = replay.observe((table.start + chosen) % table.capacity, 0)
            return self._inputs(frames)

        known, others = stored(ids[~is_odd][:_REFERENCES]), stored(ids[is_odd][:_YARDSTICKS])
        self._mean = known.mean(axis=0)
        deviation = np.maximum(known.std(axis=0), _LEAST_DEVIATION * np.abs(self._mean) + 1e-20)
        deviation[self._is_category] = 1  # A rare category is strange, but not without bound.
        scaled = (known - self._mean) / deviation
        variances, directions = np.linalg.eigh(scaled.T @ scaled / len(scaled))
        self._whitening = directions / np.sqrt(variances.clip(0) + _RIDGE) / deviation[:, None]
        self._known = (known - self._mean) @ self._whitening
        self._yardstick = np.sort(self._distances(others))

    def of(self, observation: Observation) -> np.ndarray:
        """`[N]` the share of training states that are more familiar than each of these."""
        distances = self._distances(self._inputs(observation))
        return np.searchsorted(self._yardstick, distances - 1e-6) / max(len(self._yardstick), 1)

    def _inputs(self, observation: Observation) -> np.ndarray:
        """`[N, inputs]`, with categories one-hot."""
        parts, is_category = [], []
        for leaf, values in zip(self._leaves, observation, strict=True):
            rows = entries.flat([leaf], (values,)).astype(float)
            if leaf.sizes:
                rows = np.hstack([rows[:, [i]] == np.arange(n) for i, n in enumerate(leaf.sizes)])
            parts.append(rows)
            is_category += [bool(leaf.sizes)] * rows.shape[1]
        self._is_category = np.array(is_category)
        return np.hstack(parts, dtype=float)

    def _distances(self, inputs: np.ndarray) -> np.ndarray:
        """The root of the mean squared distance to the nearest known states."""
        points, count = (inputs - self._mean) @ self._whitening, min(_NEIGHBOURS, len(self._known))
        lengths, found = np.square(self._known).sum(axis=1), [np.zeros(0)]
        for first in range(0, len(points), _ROWS_AT_ONCE):
            x = points[first : first + _ROWS_AT_ONCE]
            squares = np.square(x).sum(axis=1, keepdims=True) - 2 * x @ self._known.T + lengths
            found.append(np.partition(squares, count - 1)[:, :count].mean(axis=1))
        return np.sqrt(np.concatenate(found).clip(0))
