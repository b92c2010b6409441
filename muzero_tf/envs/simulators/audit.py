"""Tries whether an environment's copies can be planned with."""

import itertools
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from muzero_tf.envs import random_play
from muzero_tf.envs.environment import Environment, TimeStep
from muzero_tf.envs.simulators import choice, copies, generators
from muzero_tf.envs.simulators.interface import Simulator
from muzero_tf.envs.simulators.layers import cloning_layer
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import EnvironmentCrash, UserError

# It plays on to the ends of some episodes, since many tasks pay only there.
_FEWEST_STEPS, _FEWEST_ENDS, _MOST_STEPS, _SECONDS = 60, 3, 2000, 2.0
_DRAWS_TO_BE_SURE, _SECONDS_TO_BE_SURE = 2000, 5.0
_TIMED_COPIES = 12


class Audit(NamedTuple):
    """How copies are made, and how many are made and stepped in a second."""

    method: str
    steps_per_second: float


def audit(source: EnvSource, spec: EnvSpec) -> Audit:
    """Raises `UserError`, with the remedy, if copies would mislead a search or harm the game."""
    simulator = choice.make_simulator(spec)
    with Environment(source, spec) as environment:
        method = "copy.deepcopy" if cloning_layer(environment.env) is None else "clone()"
        method = "OpenSpiel's states" if spec.game else method
        environment.reset(0)
        with generators.restored(generators.of(environment.env)):
            try:
                rate = _speed(simulator, environment)
                if isinstance(simulator, copies.Copies):
                    _try_copies(simulator, environment, method)
            except EnvironmentCrash as crash:
                raise UserError(f"{crash}, in a copy that {method} made. {copies.REMEDY}") from None
    return Audit(method, rate)


def _speed(simulator: Simulator, environment: Environment) -> float:
    actions = np.array([environment.random_action(np.random.default_rng(0))] * _TIMED_COPIES)
    seeds, draws = np.zeros(_TIMED_COPIES, np.uint64), np.arange(_TIMED_COPIES)
    with simulator.planning([environment]) as roots:
        began = time.perf_counter()
        simulator.step(roots * _TIMED_COPIES, actions, seeds, draws)
        return _TIMED_COPIES / (time.perf_counter() - began)


def _try_copies(simulator: copies.Copies, environment: Environment, method: str) -> None:
    """Plays the same steps with planning, and twice without."""
    planned, ends, deadline = list[tuple](), 0, time.monotonic() + _SECONDS
    for state in _play(environment, _MOST_STEPS, simulator):
        planned.append(_outcome(state))
        ends += state.done
        is_enough = len(planned) >= _FEWEST_STEPS and ends >= _FEWEST_ENDS
        if is_enough or (len(planned) > 1 and time.monotonic() > deadline):
            break
    plain, again = (list(map(_outcome, _play(environment, len(planned)))) for _ in range(2))
    if plain == again != planned:
        raise UserError(
            f"The copies of {environment.name} that {method} makes are not independent: stepping "
            f"them changed the original's episode. {copies.REMEDY}"
        )


def _play(
    environment: Environment, steps: int, simulator: copies.Copies | None = None
) -> Iterator[TimeStep]:
    """Random steps. With a simulator, a copy takes each one first, with the same seed."""
    seeds = itertools.count()

    def step(action: Any) -> TimeStep:
        seed = next(seeds)
        if simulator:
            with simulator.planning([environment]) as (root,):
                predicted = _step_a_copy(simulator, root, action, seed, 0)
        _reseed_all(environment, seed)
        state = environment.step(action)
        differs = simulator and predicted != _outcome(state)
        if simulator and differs and _is_deterministic(simulator, root, action, seed):
            raise UserError(
                f"The copies of {environment.name} are not in the original's position, or are not "
                "independent of it: with the same seed, a step went otherwise in them. "
                + copies.REMEDY
            )
        return state

    _reseed_all(environment, _MOST_STEPS)  # The first reset may draw from any generator too.
    return (x.after for x in random_play.play(environment, steps, step=step))


def _is_deterministic(simulator: copies.Copies, root: Any, action: Any, seed: int) -> bool:
    """Copies differ with good reason if they draw hidden parts anew, or use the system's dice."""
    deadline = time.monotonic() + _SECONDS_TO_BE_SURE
    with generators.restored(root.generators):
        first = _step_a_copy(simulator, root, action, seed, 0)
        for draw in range(1, _DRAWS_TO_BE_SURE):
            if _step_a_copy(simulator, root, action, seed, draw) != first:
                return False
            if time.monotonic() > deadline:
                break
    return True


def _step_a_copy(simulator: copies.Copies, root: Any, action: Any, seed: int, draw: int) -> tuple:
    twin = simulator.copy(root, seed * _DRAWS_TO_BE_SURE + draw).environment
    _reseed_all(twin, seed)
    return _outcome(twin.step(action))


def _reseed_all(environment: Environment, seed: int) -> None:
    """All generators get one seed, since a `clone()` may hold its own in another order."""
    for generator in generators.of(environment.env):
        generators.reseed(generator, seed)


def _outcome(state: TimeStep) -> tuple:
    shown = b"" if state.terminated else state.key()
    return state.reward, state.terminated, state.truncated, state.to_play, shown
