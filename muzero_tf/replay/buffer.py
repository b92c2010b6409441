"""Prioritised replay of steps, linked into episodes (Schaul et al., 2016)."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from muzero_tf.replay.segment import Segment
from muzero_tf.replay.sum_tree import SumTree
from muzero_tf.replay.table import Column, Table, row_bytes

_NO_ROW = -1
_STEP_COLUMNS = {
    "action": Column((), np.int32),
    "reward": Column((), np.float32),
    "terminated": Column((), np.bool_),
    "player_changed": Column((), np.bool_),
}
_INDEX_BYTES = 40  # A row's successor, and at most four nodes of the sum tree.


class Sample(NamedTuple):
    """`[B]` each: the rows drawn, and their importance weights, whose mean is 1."""

    ids: np.ndarray
    weights: np.ndarray
    sequences: Any = None  # For a memory, the `[S, T]` slots around each of S equal runs of rows.


class Paths(NamedTuple):
    """What followed B rows, for L steps. A path that runs out stays on its last row.

    A step that is neither `real` nor `absorbed` lies past a time limit or has not been played yet.

    Attributes:
        slots: `[L + 1, B]` where each state is stored.
        real: `[L, B]` whether the step was played and its outcome is known.
        absorbed: `[L, B]` whether the episode had terminated before it.
    """

    slots: np.ndarray
    real: np.ndarray
    absorbed: np.ndarray


def replay_columns(
    observation: Sequence[Column], num_actions: int, own: Mapping[str, Column]
) -> dict[str, Column]:
    """The columns that hold segments with these observation leaves, and `own` ones.

    An `action` among those replaces the column for a Discrete one.
    """
    return {
        **{f"observation_{i}": leaf for i, leaf in enumerate(observation)},
        "legal_actions": Column((num_actions,), np.bool_),
        "previous": Column((), np.int64),
        **_STEP_COLUMNS,
        **own,
    }


def replay_bytes(capacity: int, columns: Mapping[str, Column]) -> int:
    """The memory that a full buffer takes."""
    return capacity * (row_bytes(columns) + _INDEX_BYTES)


class ReplayBuffer:
    """Stores one row per state, with the step taken from it and a link to the row before.

    Each observation is stored once, whatever the history or the unroll. The state at a time limit
    gets a row of its own, with no step. A row can be drawn once its outcome is known: it
    terminated, or its successor has arrived.
    """

    def __init__(
        self,
        capacity: int,
        columns: Mapping[str, Column],
        *,
        alpha: float,
        beta: float,
        priority_floor: float,
    ) -> None:
        self.table = Table(capacity, columns)
        self._alpha, self._beta, self._priority_floor = alpha, beta, priority_floor
        self._leaves = [name for name in columns if name.startswith("observation_")]
        self._successor = np.arange(capacity)  # A slot with none points to itself.
        self._tree = SumTree(capacity)  # Holds priority ** alpha.
        self._max_priority = 1.0
        self._newest: dict[int, np.ndarray] = {}  # Per source, [B] ids of its last steps.

    @property
    def can_sample(self) -> bool:
        """Whether any row's outcome is known."""
        return self._tree.total > 0

    def add(self, segment: Segment) -> None:
        """Stores a segment. New steps get the highest priority seen so far."""
        steps, batch = segment.reward.shape
        step_ids = self.table.stop + np.arange(steps * batch).reshape(steps, batch)
        newest = self._newest.get(segment.source)
        if newest is None or len(newest) != batch:
            newest = np.full(batch, _NO_ROW)
        previous = np.where(segment.first, _NO_ROW, np.vstack([newest, step_ids[:-1]]))
        self._newest[segment.source] = step_ids[-1]

        def rows_of(per_step: np.ndarray, at_limits: np.ndarray | None = None) -> np.ndarray:
            flat = per_step[:steps].reshape(steps * batch, *per_step.shape[2:])
            if at_limits is None:
                at_limits = np.zeros((segment.truncated.sum(), *flat.shape[1:]), flat.dtype)
            return np.concatenate([flat, at_limits])

        # Without a successor, a row is never drawn.
        limited = (
            step_ids if segment.paused is None else np.where(segment.paused, _NO_ROW, step_ids)
        )
        leaves = zip(self._leaves, segment.observation, segment.final_observation, strict=True)
        rows = {
            **{name: rows_of(leaf, final) for name, leaf, final in leaves},
            "legal_actions": rows_of(segment.legal_actions, segment.final_legal_actions),
            "previous": rows_of(previous, limited[segment.truncated]),
            **{name: rows_of(getattr(segment, name)) for name in _STEP_COLUMNS},
            **{name: rows_of(extra) for name, extra in segment.recorded.items()},
        }
        ids = self.table.append(rows)
        slots = ids % self.table.capacity
        self._tree.set(slots, 0.0)
        known = np.concatenate([self._link(ids), slots[rows["terminated"]]])
        self._tree.set(known, self._max_priority**self._alpha)

    def _link(self, ids: np.ndarray) -> np.ndarray:
        """Makes these rows the successors of those before them, and returns the latter's slots."""
        slots = ids % self.table.capacity
        previous = self.table.columns["previous"][slots]
        stored = previous >= self.table.start
        previous_slots = previous[stored] % self.table.capacity
        self._successor[slots] = slots
        self._successor[previous_slots] = slots[stored]
        return previous_slots

    def sample(self, batch_size: int, generator: np.random.Generator) -> Sample:
        """Draws row i with P(i) ~ priority(i)^alpha, and weights it by P(i)^-beta."""
        strata = (np.arange(batch_size) + generator.random(batch_size)) / batch_size
        return self.weighted(self._tree.find(strata))

    def weighted(self, slots: np.ndarray) -> Sample:
        """The rows in slots that were drawn by priority."""
        weights = self.priorities_in(slots) ** -self._beta
        return Sample(self.table.ids_in(slots), (weights / weights.mean()).astype(np.float32))

    def priorities_in(self, slots: np.ndarray) -> np.ndarray:
        """priority^alpha, which is 0 of a row that cannot be drawn."""
        return self._tree.weights[slots]

    def update_priorities(self, ids: np.ndarray, errors: np.ndarray) -> None:
        """Sets priority = max(|error|, floor), except on rows that have been overwritten."""
        stored = ids >= self.table.start
        priorities = np.maximum(np.abs(errors[stored], dtype=np.float64), self._priority_floor)
        self._max_priority = float(priorities.max(initial=self._max_priority))
        self._tree.set(ids[stored] % self.table.capacity, priorities**self._alpha)

    def priorities(self) -> np.ndarray:
        """priority^alpha of every row that can be drawn."""
        return self._tree.weights[self._tree.weights > 0]

    def follow(self, ids: np.ndarray, length: int) -> Paths:
        """Walks `length` steps forward from each row, within its episode."""
        slots = np.empty((length + 1, len(ids)), np.int64)
        slots[0] = ids % self.table.capacity
        for step in range(length):
            slots[step + 1] = self._successor[slots[step]]
        moved = slots[1:] != slots[:-1]
        arrived = np.vstack([np.ones_like(moved[:1]), moved[:-1]])
        terminated = self.table.columns["terminated"][slots[:-1]]
        return Paths(slots, real=moved | (arrived & terminated), absorbed=~arrived & terminated)

    def precede(self, slots: np.ndarray, length: int) -> np.ndarray:
        """`[..., length + 1]` each slot after those before it. A path that runs out repeats."""
        path = np.empty((*slots.shape, length + 1), np.int64)
        path[..., length] = slots
        for age in reversed(range(length)):
            later = path[..., age + 1]
            previous = self.table.columns["previous"][later]
            stored = previous >= self.table.start
            path[..., age] = np.where(stored, previous % self.table.capacity, later)
        return path

    def observe(self, slots: np.ndarray, history: int) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
        """Reads the observations in `[...]` slots, each after the `history` steps that led to it.

        Returns:
            `[..., history + 1, *shape]` per leaf, oldest first, and the `[..., history, ...]`
            actions between them. An action of -1 marks a frame from before the episode, or one
            that has been overwritten.
        """
        columns, frames = self.table.columns, self.precede(slots, history)
        exists = frames[..., :-1] != frames[..., 1:]
        actions = columns["action"][frames[..., :-1]]
        actions[~exists] = -1
        return tuple(columns[name][frames] for name in self._leaves), actions

    def get_state(self) -> dict[str, Any]:
        """Everything but the table, which checkpoints store a block at a time."""
        slots = np.arange(self.table.start, self.table.stop) % self.table.capacity
        return {
            "weights": self._tree.weights[slots],
            "max_priority": self._max_priority,
            "newest": {str(source): ids for source, ids in self._newest.items()},
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Restores a new buffer whose table has been refilled, perhaps without its oldest rows."""
        ids = np.arange(self.table.start, self.table.stop)
        self._link(ids)
        weights = state["weights"]
        self._tree.set(ids % self.table.capacity, weights[len(weights) - len(ids) :])
        self._max_priority = state["max_priority"]
        self._newest = {int(source): newest for source, newest in state["newest"].items()}
