"""Compares the spaces that a dataset declares with those of the environment.

Logged values can lie inside the environment's bounds and yet be in other units.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from muzero_tf.envs.spaces import Path, name_of
from muzero_tf.errors import UserError


def require_same_units(logged: Sequence[Any], played: Sequence[Any], env: str) -> None:
    """Each is an observation space and an action space. Shapes are checked with the episodes."""
    rules: list[tuple[str, Callable[..., bool]]] = [
        ("observation", _looks_rescaled),
        ("action", _has_other_bounds),
    ]
    for (whole, is_misread), theirs, ours in zip(rules, logged, played, strict=True):
        for path, one, other in _pairs(theirs, ours, ()):
            bounds = _bounds(one), _bounds(other)
            if bounds[0].shape == bounds[1].shape and is_misread(one, *bounds):
                raise UserError(
                    f"The dataset's {name_of(path, whole)} is in {one}, and that of {env} in "
                    f"{other}, so the same number may mean something else. Give an --env with the "
                    "wrappers that the dataset was recorded under. If the units are the same, pass "
                    "only the episodes to `fit`: dataset=list(minari.load_dataset(...))."
                )


def _has_other_bounds(_: Any, logged: np.ndarray, played: np.ndarray) -> bool:
    """An infinite bound, such as `ClipAction` declares, says nothing of the units."""
    return bool((np.isfinite(logged) & ~np.isclose(logged, played, rtol=1e-6, atol=0)).any())


def _looks_rescaled(space: Any, logged: np.ndarray, played: np.ndarray) -> bool:
    """An observation's bounds are often a loose guess, so they need not be the same."""
    (low, high), is_box = logged, isinstance(space, spaces.Box)
    if not is_box:
        return bool((low != played[0]).any())
    is_unit = np.isin(low, (-1, 0)).all() and (high == 1).all()
    return bool(is_unit and np.isfinite(played).all() and (logged != played).any())


def _pairs(one: Any, other: Any, path: Path) -> Iterator[tuple[Path, Any, Any]]:
    if isinstance(one, spaces.Dict) and isinstance(other, spaces.Dict):
        for key in (key for key in other.spaces if key in one.spaces):
            yield from _pairs(one[key], other[key], (*path, key))
    elif isinstance(one, spaces.Tuple) and isinstance(other, spaces.Tuple):
        for position, parts in enumerate(zip(one, other, strict=False)):
            yield from _pairs(*parts, (*path, position))
    else:
        yield path, one, other


def _bounds(space: Any) -> np.ndarray:
    """`[2, entries]`, the lowest and the highest values."""
    if isinstance(space, spaces.Box):
        ends: Any = space.low, space.high
    elif isinstance(space, spaces.Discrete):
        ends = space.start, space.start + space.n - 1
    elif isinstance(space, spaces.MultiDiscrete):
        ends = space.start, space.start + space.nvec - 1
    elif isinstance(space, spaces.MultiBinary):
        ends = np.zeros(space.shape), np.ones(space.shape)
    else:
        ends = (), ()
    return np.array([np.ravel(end) for end in ends], float)
