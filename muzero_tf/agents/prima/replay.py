"""One task's replay: many instances to learn answers from, and a few searched episodes."""

from typing import NamedTuple

import numpy as np

from muzero_tf.agents.prima.config import PrimaConfig
from muzero_tf.agents.prima.operators import OPERATORS, STEPS
from muzero_tf.agents.prima.tasks import RELATIONS, Instances
from muzero_tf.agents.prima.worlds import NUM_COLOURS
from muzero_tf.replay.table import Column, Table, row_bytes

_INSTANCES = 2048
_EPISODES = 16  # Few, since a gain holds only for the plans of its time.


class Searched(NamedTuple):
    """B episodes.

    Attributes:
        plan: `[B, STEPS, 10]` the operators that were run.
        gains: `[B, STEPS, 10]` what the search found each operator to be worth.
        returns: `[B, STEPS]` the rewards from each step on.
        probes: `[B, STEPS, 10]` a candidate that was searched but not played.
        probe_returns: `[B, STEPS]` the rewards that the search found to follow it.
    """

    plan: np.ndarray
    gains: np.ndarray
    returns: np.ndarray
    probes: np.ndarray
    probe_returns: np.ndarray


class Experience(NamedTuple):
    """One task's part of a segment. `searched` covers the first of the instances."""

    instances: Instances
    searched: Searched | None


class Sample(NamedTuple):
    """A batch, half of it episodes once there are any."""

    instances: Instances
    searched: Searched
    is_episode: np.ndarray  # [B]
    weights: np.ndarray  # [B], the importance weights.
    slots: np.ndarray  # [B], each row's place in its ring.


def _columns(n: int) -> tuple[dict[str, Column], dict[str, Column]]:
    instance = {
        "task": Column((), np.int32),
        "colours": Column((n, NUM_COLOURS), np.bool_),
        "relations": Column((n, n, len(RELATIONS)), np.bool_),
    }
    plan, returns = Column((STEPS, len(OPERATORS)), np.bool_), Column((STEPS,), np.float32)
    episode = {"plan": plan, "gains": Column(plan.shape, np.float32), "returns": returns}
    return instance, instance | episode | {"probes": plan, "probe_returns": returns}


class TaskReplay:
    """Two rings of rows. With `--priority_alpha`, a row is drawn in proportion to its error.

    Attributes:
        priorities: for each ring, `[capacity]`. A new row gets the highest of its ring.
    """

    def __init__(self, n: int, config: PrimaConfig) -> None:
        self._config = config
        instance, episode = _columns(n)
        self.instances, self.episodes = Table(_INSTANCES, instance), Table(_EPISODES, episode)
        self._rings = {"episodes": self.episodes, "instances": self.instances}
        self.priorities = {name: np.ones(ring.capacity) for name, ring in self._rings.items()}

    @staticmethod
    def size(n: int) -> int:
        """In bytes, when full."""
        instance, episode = map(row_bytes, _columns(n))
        return _INSTANCES * instance + _EPISODES * episode

    def add(self, experience: Experience) -> None:
        """Stores a segment's instances and episodes."""
        instances, searched = experience
        self._append("instances", instances._asdict())
        if searched is not None:
            first = {name: x[: len(searched.plan)] for name, x in instances._asdict().items()}
            self._append("episodes", first | searched._asdict())

    def sample(self, size: int, rng: np.random.Generator) -> Sample:
        """Draws `size` rows, with replacement."""
        is_episode = np.arange(size) < (size // 2 if len(self.episodes) else 0)
        rows = {
            name: np.zeros((size, *x.shape[1:]), x.dtype)
            for name, x in self.episodes.columns.items()
        }
        slots, weights = np.zeros(size, int), np.ones(size, np.float32)
        for ring, places in [("episodes", is_episode), ("instances", ~is_episode)]:
            if places.any():
                slots[places], weights[places] = self._draw(ring, places.sum(), rng)
                for name, column in self._rings[ring].columns.items():
                    rows[name][places] = column[slots[places]]
        instances = Instances(*(rows.pop(name) for name in Instances._fields))
        return Sample(instances, Searched(**rows), is_episode, weights, slots)

    def update_priorities(self, sample: Sample, answer_loss: np.ndarray, error: np.ndarray) -> None:
        """An instance's is its answer's loss, and an episode's its `|value - return|`."""
        floor, episode = self._config.priority_floor, sample.is_episode
        self.priorities["episodes"][sample.slots[episode]] = np.maximum(error[episode], floor)
        losses = np.maximum(answer_loss[~episode], floor)
        self.priorities["instances"][sample.slots[~episode]] = losses

    def _append(self, ring: str, rows: dict[str, np.ndarray]) -> None:
        table, priorities = self._rings[ring], self.priorities[ring]
        slots = (table.stop + np.arange(len(rows["task"]))) % table.capacity
        priorities[slots] = priorities.max()
        table.append({name: rows[name] for name in table.columns})

    def _draw(
        self, ring: str, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Slots and their importance weights, whose expected value is 1."""
        table, config = self._rings[ring], self._config
        if not config.priority_alpha:
            return rng.integers(table.start, table.stop, count) % table.capacity, np.ones(count)
        slots = np.arange(table.start, table.stop) % table.capacity
        odds = self.priorities[ring][slots] ** config.priority_alpha
        odds /= odds.sum()
        weights = odds**-config.priority_beta
        drawn = rng.choice(len(slots), count, p=odds)
        return slots[drawn], weights[drawn] / (odds @ weights)
