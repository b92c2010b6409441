"""Finds out whether two copies of an environment can be in use at once."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from muzero_tf.envs import random_play
from muzero_tf.envs.adapters import atari
from muzero_tf.envs.environment import Environment, TimeStep
from muzero_tf.envs.simulators import generators
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import EnvironmentCrash, UserError

_STEPS = 12
REMEDY = (
    "--num_envs=1 uses one copy at a time. For more speed, give each copy a simulator of its own, "
    "or add --num_actors if each process can have one."
)


def why_only_one_copy(source: EnvSource, spec: EnvSpec) -> str:
    """A sentence, or "" if the copies seem to be separate."""
    if spec.game or spec.vector_size or source.is_one_object or isinstance(source.make, atari.Game):
        return ""
    with random_play.ignoring_failures(), contextlib.ExitStack() as stack:
        first = stack.enter_context(Environment(source, spec))
        alone = _trace(first)
        try:
            second = stack.enter_context(Environment(source, spec))
            second.reset(0)
        except EnvironmentCrash as crash:
            return f"A second copy of {source.name} cannot be opened: {crash.__cause__!r}."
        if first.env.unwrapped is not second.env.unwrapped and _interfere(first, second, alone):
            return (
                f"The copies of {source.name} share one simulator: stepping one changes what "
                "another sees or earns, so several at once would teach nonsense."
            )
    return ""


def _interfere(first: Environment, second: Environment, alone: list) -> bool:
    """Only an environment that repeats from its seed can be judged."""
    # Copies may share their random generators, which does no harm.
    shared, rng = generators.of(first.env), np.random.default_rng(1)

    def step_after_the_other(action: Any) -> TimeStep:
        with generators.restored([*shared, *generators.held_by(first.env)]):
            if second.latest.done or rng.random() < 0.25:
                second.reset(int(rng.integers(1000)))
            second.step(second.random_action(rng))
        return first.step(action)

    def differs() -> bool:
        try:
            return _trace(first, step_after_the_other) != alone
        except (UserError, EnvironmentCrash):  # One copy's end, or its mask, may be the other's.
            return True

    return differs() and _trace(first) == alone and differs() and _trace(first) == alone


def _trace(environment: Environment, step: Callable[[Any], TimeStep] | None = None) -> list:
    return random_play.trace(random_play.play(environment, _STEPS, step=step))
