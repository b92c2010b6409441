"""Compares the spaces that a dataset declares with those of the environment.

Logged values can lie inside the environment's bounds and yet be in other units.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from muzero_tf.envs.spaces import bounds_of, by_path, name_of
from muzero_tf.errors import UserError


def require_same_units(logged: Sequence[Any], played: Sequence[Any], env: str) -> None:
    """Each is an observation space and an action space. Shapes are checked with the episodes."""
    rules: list[tuple[str, Callable[..., bool]]] = [
        ("observation", _looks_rescaled),
        ("action", _has_other_bounds),
    ]
    for (whole, is_misread), theirs, ours in zip(rules, logged, played, strict=True):
        declared = by_path(theirs)
        for path, other in by_path(ours).items():
            one = declared.get(path)
            bounds = [np.array(bounds_of(x) or ((), ()), float) for x in (one, other)]  # [2, N]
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
