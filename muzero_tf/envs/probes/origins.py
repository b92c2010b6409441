"""Finds readings, such as a clock's, that are too large for float32 to show their changes."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from muzero_tf.envs import random_play
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spaces import Leaf, read_array
from muzero_tf.envs.spec import EnvSpec

_STEPS = 32
_LARGE = 2**23  # From here on, float32 holds nothing finer than whole numbers.
_FAR, _FAR_FOR_FRACTIONS = 1e3, 1e4  # As multiples of a reading's spread.


def found_by_play(source: EnvSource, spec: EnvSpec) -> EnvSpec:
    """The spec, with the origins that a few random steps call for."""
    leaves, seen = quantities(spec), []
    if not leaves:
        return spec

    def read(observed: Any) -> list[np.ndarray]:
        return [read_array(observed, x.path, x.shape, x.name, None).copy() for x in leaves]

    with random_play.ignoring_failures(), Environment(source, spec) as environment:
        environment.reset(0)
        seen.append(read(environment.observed))
        if any(x.dtype != np.float32 for x in seen[0]):
            for _ in random_play.play(environment, _STEPS):
                seen.append(read(environment.observed))
    return with_origins(spec, list(map(np.array, zip(*seen, strict=True)))) if seen else spec


def with_origins(spec: EnvSpec, readings: Iterable[np.ndarray]) -> EnvSpec:
    """Takes `[N, ...]` raw readings of each of `quantities`."""
    origins = dict(zip(quantities(spec), map(_origin, readings), strict=True))
    leaves = (dataclasses.replace(x, origin=origins.get(x, ())) for x in spec.leaves)
    return dataclasses.replace(spec, leaves=tuple(leaves))


def quantities(spec: EnvSpec) -> list[Leaf]:
    """The leaves that can have an origin."""
    return [] if spec.game else [x for x in spec.leaves if x.dtype == "float32"]


def _origin(readings: np.ndarray) -> tuple[float, ...]:
    if readings.dtype == np.float32:  # The environment has done the rounding itself.
        return ()
    size, spread = np.abs(readings[0].astype(float)), np.ptp(readings, axis=0).astype(float)
    needed = (size >= _LARGE) & (size > _FAR * spread)
    if readings.dtype.kind == "f":
        needed |= (spread > 0) & (size > _FAR_FOR_FRACTIONS * np.maximum(spread, 1))
    return tuple(np.where(needed, readings[0], 0).ravel().tolist()) if needed.any() else (0,)
