"""What a saved agent has met in training, which its intervals and its novelty rest on."""

import functools

import numpy as np

from muzero_tf.envs import entries
from muzero_tf.envs.spaces import Observation
from muzero_tf.errors import UserError
from muzero_tf.inference.snapshot import EnvSnapshot
from muzero_tf.replay.buffer import ReplayBuffer
from muzero_tf.replay.table import Column

_ROUNDING = 1e-3  # The share of a range by which a reading may pass its bounds.


class Experience:
    """The run's replay. It is read on first use, and not changed."""

    def __init__(self, snapshot: EnvSnapshot) -> None:
        self._snapshot, self._leaves = snapshot, snapshot.spec.leaves
        self._bounded = [i for i, leaf in enumerate(self._leaves) if leaf.low]

    @functools.cached_property
    def replay(self) -> ReplayBuffer | None:
        """It draws its rows evenly. None if the agent keeps none, or the files are gone."""
        from muzero_tf.core.learning.replay_learner import columns_for  # It imports TensorFlow.

        spec, checkpoints = self._snapshot.spec, self._snapshot.directory.checkpoints
        capacity = getattr(self._snapshot.settings.agent, "replay_capacity", 0)
        if not (capacity and checkpoints.newest_first()):
            return None
        columns = columns_for(spec, {"action": Column(spec.action_shape, spec.action_dtype)})
        replay = ReplayBuffer(capacity, columns, alpha=0, beta=0, priority_floor=1)
        state = checkpoints.read_table("replay", replay.table)["learner"]["replay"]
        replay.set_state(state | {"weights": np.sign(state["weights"])})
        return replay if replay.can_sample else None

    def needed_for(self, use: str) -> ReplayBuffer:
        """`replay`, or a `UserError`."""
        if self.replay is None:
            raise UserError(
                f"{use} reads the run's replay, and {self._snapshot.config.run_dir} has none. Put "
                "back all of its checkpoints folder."
            )
        return self.replay

    def require_in_space(self, observation: Observation) -> None:
        """Refuses `[N, ...]` readings outside their bounds, unless the environment's were too.

        Without replay to tell that by, only a reading that is a whole range outside is refused.
        """
        for i in self._bounded:
            leaf, (low, high) = self._leaves[i], self._bounds[i]
            values = observation[i].reshape(len(observation[i]), -1)
            if not (outside := (values < low) | (values > high)).any():
                continue
            if self.replay is None:
                outside = (values < 2 * low - high) | (values > 2 * high - low)
            else:
                table = self.replay.table
                slots = np.arange(table.start, table.stop) % table.capacity
                met = table.columns[f"observation_{i}"][slots].reshape(len(slots), -1)
                outside &= ((met >= low) & (met <= high)).all(axis=0)
            for row, entry in np.argwhere(outside)[:1]:
                ends = (np.resize(x, values.shape[1])[entry] for x in (leaf.low, leaf.high))
                index = "".join(f"[{x}]" for x in np.unravel_index(entry, leaf.shape))
                raise UserError(
                    "{}{} is {:g}, which is outside its space, from {:g} to {:g}".format(
                        leaf.name,
                        index * (values.shape[1] > 1),
                        values[row, entry] + entries.offsets([leaf])[entry],
                        *ends,
                    )
                )

    @functools.cached_property
    def _bounds(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        bounds = {}
        for i in self._bounded:
            low, high = entries.declared_bounds([self._leaves[i]])
            slack = _ROUNDING * np.nan_to_num(high - low, posinf=1)
            bounds[i] = low - slack, high + slack
        return bounds
