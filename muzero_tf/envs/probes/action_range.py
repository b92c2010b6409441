"""Finds the useful range of a continuous action, which may be a small part of its bounds.

Each value of an entry is held for a few steps, on the same seeds. At each step some value pays
most, and the useful range is the narrowest that holds such a value for nearly every step. The
agent can still reach its bounds, so a wrong range only makes it slower to find a large action.
"""

import dataclasses
import itertools

import numpy as np

from muzero_tf.envs import random_play
from muzero_tf.envs.actions import SCALES_IN_A_RANGE, ActionVector
from muzero_tf.envs.environment import Environment, TimeStep
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec

_TOO_WIDE = 10  # Bounds that are fewer times as wide as the useful range are left as they are.
_STEPS, _FEWEST_STEPS = 192, 32  # For which a value is tried. The entries share the former.
_HELD_STEPS = 16  # In one episode.
_VALUES_A_ROUND, _MOST_ROUNDS = 8, 16
_USUAL_VALUES = 50  # As many as it takes to find a range that is a hundredth of the bounds.
_ENOUGH_INSIDE = 5  # Values tried within a range, for it to count as measured.
_STRAY_SHARE = 0.05  # Of the steps, those whose best value may lie beyond each end of the range.
_LEAST_GAIN = 0.1  # As a share of the rewards' deviation under the best constant value.
_GOLDEN_RATIO = (5**0.5 - 1) / 2

Range = tuple[float, float]
_Rewards = dict[tuple[int, int], float]  # By episode and step.


def found_by_play(source: EnvSource, spec: EnvSpec, budget: int | None) -> dict[int, Range]:
    """By entry, each useful range that is far narrower than its bounds.

    A run with a small `budget` of steps may have costly ones, so it tries each value for fewer.
    """
    vector, ranges = spec.action_vector, dict[int, Range]()
    if not (vector and (entries := _unscaled_entries(vector))):
        return ranges
    held = np.clip(0.0, vector.low, vector.high)
    shared = min(_STEPS, (budget or np.inf) / _USUAL_VALUES)
    steps = int(np.clip(shared / len(entries), _FEWEST_STEPS, _STEPS // 2))
    with random_play.ignoring_failures(), Environment(source, spec) as environment:
        for entry in entries:
            if found := _search(environment, held, entry, steps):
                ranges[entry], held[entry] = found, np.mean(found)
    return ranges


def found_in_logs(vector: ActionVector, actions: np.ndarray) -> dict[int, Range]:
    """The same from `[N, D]` actions that were taken, in the space's own units."""
    ends = np.quantile(actions, [_STRAY_SHARE, 1 - _STRAY_SHARE], axis=0).T.tolist()
    return {i: tuple(ends[i]) for i in _unscaled_entries(vector) if _is_narrow(vector, i, *ends[i])}


def centred(vector: ActionVector, ranges: dict[int, Range]) -> ActionVector:
    """The vector, with each of these entries centred on its range."""
    if not ranges:
        return vector
    ends = np.array([ranges.get(i, (0, 0)) for i in range(len(vector.low))], float)
    centres, scales = ends.mean(axis=1), np.ptp(ends, axis=1) / SCALES_IN_A_RANGE
    return dataclasses.replace(
        vector, centres=tuple(centres.tolist()), scales=tuple(scales.tolist())
    )


def are_alike(one: ActionVector, another: ActionVector) -> bool:
    """Whether a policy for one can stay as it is: their ranges are near, and of like widths."""
    ranges = np.array([one.useful_ranges, another.useful_ranges])
    whole, narrower = np.ptp(ranges, axis=(0, 1)), np.ptp(ranges, axis=1).min(axis=0)
    return bool((whole <= 2 * _TOO_WIDE * narrower).all())


def _unscaled_entries(vector: ActionVector) -> list[int]:
    """By Gymnasium's convention, bounds of ±1 or less say that an action has been scaled."""
    low, high = vector.low, vector.high
    quantities = range(len(vector.sizes), len(low))
    return [i for i in quantities if low[i] < high[i] and not -low[i] == high[i] <= 1]


def _is_narrow(vector: ActionVector, entry: int, low: float, high: float) -> bool:
    return bool(0 < _TOO_WIDE * (high - low) < vector.units[entry])


def _search(environment: Environment, held: np.ndarray, entry: int, steps: int) -> Range | None:
    """Tries more and more values near the best ones, while the other entries are `held`."""
    vector = environment.spec.action_vector
    assert vector is not None
    low, high = bounds = vector.low[entry], vector.high[entry]
    tried: dict[float, _Rewards] = {}
    for turn in range(_MOST_ROUNDS):
        # The offset differs by round, so that a flat stretch is searched ever more finely.
        places = (np.arange(_VALUES_A_ROUND) + (0.5 + turn * _GOLDEN_RATIO) % 1) / _VALUES_A_ROUND
        for value in {*bounds, held[entry], *(low + (high - low) * places)} - tried.keys():
            action = np.where(np.arange(len(held)) == entry, value, held)
            tried[value] = _hold(environment, vector, action, steps)
        values = np.array(sorted(tried))
        rewards = _table([tried[value] for value in values])
        first, last = _best_places(rewards)
        # The true ends may lie anywhere up to the next values inwards.
        if last - first > 2 and not _is_narrow(vector, entry, values[first + 1], values[last - 1]):
            return None
        if last - first + 1 >= _ENOUGH_INSIDE:
            found = float(values[first]), float(values[last])
            return found if _is_narrow(vector, entry, *found) and _choice_pays(rewards) else None
        low = values[max(min(first, last) - 1, 0)]
        high = values[min(max(first, last) + 1, len(values) - 1)]
        if high - low < min(1e-3 * vector.units[entry], 1e-2):
            break
    if abs(first - last) > _ENOUGH_INSIDE:  # The entry made no difference.
        return None
    # One value is best in every state. Its own size is all that tells of the scale.
    best = float(values[first])
    size = min(abs(best - x) for x in (0, *bounds))
    is_apart = size > high - low and _is_narrow(vector, entry, best - size, best + size)
    return (best - size, best + size) if is_apart else None


def _table(played: list[_Rewards]) -> np.ndarray:
    """`[steps, values]` rewards. A value that has ended its episode sooner than others is out."""
    steps = min(played, key=max)  # Of the value whose episodes lasted longest.
    return np.array([[each.get(step, -np.inf) for each in played] for step in steps])


def _choice_pays(rewards: np.ndarray) -> bool:
    """Whether suiting the value to the step gains much. If not, the gain lies further ahead."""
    constant = rewards[:, rewards.sum(axis=0).argmax()]
    return bool((rewards.max(axis=1) - constant).mean() > _LEAST_GAIN * constant.std())


def _best_places(rewards: np.ndarray) -> tuple[int, int]:
    """The ends of the narrowest run of values that holds a best one for nearly every step.

    If several values are each best at every step, the ends come in reverse order.
    """
    top = rewards.shape[1] - 1
    is_best = rewards >= rewards.max(axis=1, keepdims=True)
    lowest, highest = is_best.argmax(axis=1), top - is_best[:, ::-1].argmax(axis=1)
    telling = ~is_best.all(axis=1)
    if not telling.any():
        return top, 0
    return (
        int(np.quantile(highest[telling], _STRAY_SHARE, method="higher")),
        int(np.quantile(lowest[telling], 1 - _STRAY_SHARE, method="lower")),
    )


def _hold(
    environment: Environment, vector: ActionVector, values: np.ndarray, steps: int
) -> _Rewards:
    """Plays these quantities, with categories that are random but alike for all values."""
    count, rewards = len(vector.sizes), _Rewards()
    quantities = ((values - vector.low) / np.where(vector.units > 0, vector.units, 1))[count:]

    def step(action: np.ndarray) -> TimeStep:
        return environment.step(np.append(action[:count], quantities))

    for seed in itertools.count():
        if not (length := min(_HELD_STEPS, steps - len(rewards))):
            break
        rng = np.random.default_rng(seed)
        played = random_play.play(environment, length, seeds=[seed], rng=rng, step=step)
        rewards |= {(seed, t): x.after.reward for t, x in enumerate(played)}
    return rewards
