"""Replaces the running statistics in another run's weights where the task's units have changed.

Both functions take those weights, and the weights of a new learner that has seen a little play.
A group of statistics is the variables of one layer, which share a path but for its last part.
"""

import numpy as np

from muzero_tf.networks.weights import Weights

_OF_REWARDS = ("fixed_unit", "returns")
_SAME_UNIT = 4  # A unit of rewards that is within this factor of the old one is as good.
_SAME_MEAN, _SAME_DEVIATION = 3, 10  # In old deviations, and as a factor.


def with_new_rewards(old: Weights, measured: Weights) -> Weights:
    """Values keep their size in units, so they are rescaled along with the rewards."""
    size, density = "scales/fixed_unit/size", "scales/fixed_unit/density"
    if not measured.get(density) or 1 / _SAME_UNIT <= measured[size] / old[size] <= _SAME_UNIT:
        return old
    return {**old, **{k: x for k, x in measured.items() if _is_of_rewards(k)}}


def with_new_observations(old: Weights, measured: Weights, only: str = "") -> Weights:
    """Entry by entry. It returns `old` itself if every entry is much as it was.

    With `only`, just that statistic is replaced. An "origin" is the median of a run's first steps,
    so a new one undoes an offset, and keeps the scale that skilled play gave.
    """
    new = {}
    for path in old:
        group, _, name = path.rpartition("/")
        if name != "variance" or _is_of_rewards(path) or f"{group}/mean" not in measured:
            continue
        (mean, deviation), (new_mean, new_deviation) = (_moments(x, group) for x in (old, measured))
        changed = np.abs(new_mean - mean) > _SAME_MEAN * deviation
        changed |= new_deviation > _SAME_DEVIATION * deviation
        changed |= (new_deviation > 0) & (_SAME_DEVIATION * new_deviation < deviation)
        if changed.any():
            for own in (x for x in old if x.rpartition("/")[0] == group and x.endswith(only)):
                entries = changed if old[own].shape == changed.shape else True
                new[own] = np.where(entries, measured[own], old[own])
    return {**old, **new} if new else old


def _is_of_rewards(path: str) -> bool:
    return path.rpartition("/")[0].endswith(_OF_REWARDS)


def _moments(weights: Weights, group: str) -> tuple[np.ndarray, np.ndarray]:
    mean = weights[f"{group}/mean"] + weights.get(f"{group}/origin", 0)
    return mean, np.sqrt(weights[f"{group}/variance"])
