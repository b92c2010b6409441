"""`predict`: what follows a sequence of actions, with intervals that hold what they say."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from muzero_tf.envs import entries
from muzero_tf.envs.spaces import Observation
from muzero_tf.inference.acting.foresight import Foresight, Future
from muzero_tf.replay.buffer import ReplayBuffer

_DRAWS = 64  # Futures that each member imagines.
_COVERAGE = 0.9
_TRIALS, _CALIBRATED_STEPS, _FEWEST_TRIALS = 400, 8, 20
_WIDEST = 100.0


@dataclasses.dataclass(frozen=True)
class Forecast:
    """Each has an item for each action. An observation is in the user's own structure and units.

    Attributes:
        mean: the observation after it, if the episode goes on. A category is the likeliest one.
        low: the 5th percentile of each entry.
        high: the 95th.
        rewards: what it is expected to pay, if the episode has lasted until then.
        alive: the chance that the episode has not terminated after it.
    """

    mean: list[Any]
    low: list[Any]
    high: list[Any]
    rewards: np.ndarray
    alive: np.ndarray


class Bands(NamedTuple):
    """`[steps, entries]` each, in encoded units, and then `[steps]` each."""

    mean: np.ndarray
    low: np.ndarray
    median: np.ndarray
    high: np.ndarray
    rewards: np.ndarray
    alive: np.ndarray


class Forecaster:
    """Imagines many futures, and stretches their percentiles to fit what happened in replay.

    A model's errors repeat from step to step, which its independent draws do not show. So each
    entry's interval is scaled, for each number of steps ahead, until it holds 90% of what followed
    some stored states. This is conformal prediction (Lei et al., 2018).
    """

    def __init__(self, foresight: Foresight, replay: ReplayBuffer) -> None:
        self._foresight, self._spec = foresight, foresight.policy.spec
        ends = foresight.policy.networks.world_model.seen_ranges()
        self._lowest, self._highest, self._is_whole = map(np.asarray, ends)
        self._stretch = self._calibrated(replay)

    def predict(self, observation: Observation, memory: tuple, actions: np.ndarray) -> Forecast:
        """Takes a batch of one, and `[steps, ...]` actions."""
        bands, leaves = self.bands(observation, memory, actions), self._spec.own_leaves
        mean, low, high = (
            [entries.structured(leaves, row) for row in x]
            for x in (bands.mean, bands.low, bands.high)
        )
        return Forecast(mean, low, high, bands.rewards, bands.alive)

    def bands(self, observation: Observation, memory: tuple, actions: np.ndarray) -> Bands:
        """The same, flat."""
        bands = self._imagined(observation, memory, actions)
        stretch = self._stretch[np.minimum(np.arange(len(actions)), _CALIBRATED_STEPS - 1)]
        low, high = (
            np.clip(bands.median + stretch * (x - bands.median), self._lowest, self._highest)
            for x in (bands.low, bands.high)
        )
        return bands._replace(low=np.minimum(low, bands.mean), high=np.maximum(high, bands.mean))

    def _imagined(self, observation: Observation, memory: tuple, actions: np.ndarray) -> Bands:
        future, steps = Future(self._foresight, observation, memory, _DRAWS), []
        for action in actions:
            expected, tail = future.step(action), (1 - _COVERAGE) / 2
            ordered = np.sort(future.rows, axis=0)
            percentiles = ordered[(np.array([tail, 0.5, 1 - tail]) * len(ordered)).astype(int)]
            steps.append((future.mean, *percentiles, expected.reward, expected.goes_on))
        bands = Bands(*map(np.array, zip(*steps, strict=True)))
        return bands._replace(alive=np.cumprod(bands.alive))

    def _calibrated(self, replay: ReplayBuffer) -> np.ndarray:
        """`[steps, entries]`. Whole numbers and categories keep the percentiles that were drawn."""
        policy, leaves = self._foresight.policy, self._spec.leaves
        slots = replay.follow(
            replay.sample(_TRIALS, np.random.default_rng(0)).ids, _CALIBRATED_STEPS
        )[0]
        config, memories = policy.config, policy.initial_memory(_TRIALS)
        depth = max(config.history, 2 * config.memory_steps * config.memory)
        frames, past = replay.observe(slots[0], depth)
        for age in range(depth):
            live = past[:, age].reshape(_TRIALS, -1)[:, 0] >= 0
            after = policy.memory_after(tuple(x[:, age] for x in frames), memories, past[:, age])
            memories = policy.forget(after, np.flatnonzero(~live))
        needed = np.full((_TRIALS, _CALIBRATED_STEPS, len(self._lowest)), np.nan)
        for trial, path in enumerate(slots.T):
            if not (steps := np.count_nonzero(np.diff(path))):
                continue
            memory = tuple(x[[trial]] for x in memories)
            actions = replay.table.columns["action"][path[:steps]]
            bands = self._imagined(tuple(x[[trial], -1] for x in frames), memory, actions)
            error = entries.flat(leaves, replay.observe(path[1 : steps + 1], 0)[0]) - bands.median
            reach = np.where(error > 0, bands.high, bands.low) - bands.median
            needed[trial, :steps] = np.abs(error) / np.maximum(
                np.abs(reach), np.abs(error) / _WIDEST + 1e-30
            )
        stretch = np.ones(needed.shape[1:])
        for step, by_trial in enumerate(needed.swapaxes(0, 1)):
            if len(known := by_trial[~np.isnan(by_trial[:, 0])]) >= _FEWEST_TRIALS:
                stretch[step:] = np.quantile(known, _COVERAGE, axis=0)
        return np.where(self._is_whole, 1.0, stretch)
