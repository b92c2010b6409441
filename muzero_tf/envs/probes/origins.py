"""Finds readings, such as a clock's, that are too large for float32 to show their changes."""

import contextlib
import dataclasses
from collections.abc import Iterable

import numpy as np

from muzero_tf.envs.environment import Environment
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spaces import Leaf, read_array
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import EnvironmentCrash, UserError

_STEPS = 32
_LARGE = 2**23  # From here on, float32 holds nothing finer than whole numbers.
_FAR, _FAR_FOR_FRACTIONS = 1e3, 1e4  # As multiples of a reading's spread.


def found_by_play(source: EnvSource, spec: EnvSpec) -> EnvSpec:
    """The spec, with the origins that a few random steps call for."""
    leaves, seen, rng = quantities(spec), [], np.random.default_rng(0)
    if not leaves:
        return spec
    # Training meets a failure too, and handles it as it should.
    with (
        contextlib.suppress(UserError, EnvironmentCrash),
        contextlib.closing(Environment(source, spec)) as environment,
    ):
        state = environment.reset(0)
        for step in range(_STEPS):
            raw = [read_array(environment.observed, x.path, x.shape, x.name, None) for x in leaves]
            if all(x.dtype == np.float32 for x in raw):
                break
            seen.append([x.copy() for x in raw])
            over = state.terminated or state.truncated
            action = None if over else environment.random_action(rng)
            state = environment.reset(step + 1) if over else environment.step(action)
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
