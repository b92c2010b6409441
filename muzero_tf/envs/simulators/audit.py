"""Tries whether an environment's copies can be planned with."""

import contextlib
import time
from typing import Any, NamedTuple

import numpy as np

from muzero_tf.envs.environment import Environment, TimeStep
from muzero_tf.envs.simulators import choice, copies
from muzero_tf.envs.simulators.interface import Simulator
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.vector.batch import take
from muzero_tf.errors import EnvironmentCrash, UserError

_STEPS, _SECONDS = 60, 2.0
_DRAWS, _DRAWS_TO_BE_SURE = 12, 64
_STARTS = 12


class Audit(NamedTuple):
    """How copies are made, how many are made and stepped in a second, and any warning."""

    method: str
    steps_per_second: float
    warning: str = ""


def audit(source: EnvSource, spec: EnvSpec) -> Audit:
    """Raises `UserError`, with the remedy, if copies would mislead a search or harm the game."""
    simulator = choice.make_simulator(spec)
    with contextlib.closing(Environment(source, spec)) as environment:
        method = choice.method_of(environment)
        try:
            rate = _try_copies(simulator, environment, method)
            foresees = _foresees(simulator, environment)
        except EnvironmentCrash as crash:
            raise UserError(f"{crash}, in a copy that {method} made. {copies.REMEDY}") from None
    warning = (
        f"Copies of {source.name} know what a player cannot see: the same observations and actions "
        "led to different outcomes, and each copy was sure of its own. It may draw its luck in "
        "advance, or hide part of its state. A search would exploit that. Draw at the step that "
        "needs it, give it a clone() that draws the hidden part anew, or use --model=learned."
    )
    return Audit(method, rate, warning * foresees)


def _try_copies(simulator: Simulator, environment: Environment, method: str) -> float:
    """Plays the same steps with planning, and twice without. Returns the copies' speed."""
    planned, rate = _play(environment, simulator, _STEPS)
    plain, again = (_play(environment, None, len(planned))[0] for _ in range(2))
    repeats = plain == again
    if repeats and planned != plain:
        raise UserError(
            f"The copies of {environment.name} that {method} makes are not independent: stepping "
            f"them changed the original's episode. {copies.REMEDY}"
        )
    return rate


def _play(environment: Environment, simulator: Any, steps: int) -> tuple[list[Any], float]:
    rng, seen, drawn, seconds = np.random.default_rng(0), list[Any](), 0, 1e-9
    state, deadline, foreign = environment.reset(0), time.monotonic() + _SECONDS, 0
    while len(seen) < steps and (len(seen) < 2 or not simulator or time.monotonic() < deadline):
        action, outcomes = environment.random_action(rng), set()
        if simulator:
            with simulator.planning([environment]) as (root,):
                began = time.perf_counter()
                outcomes = _draw(simulator, root, action, len(seen))
                drawn, seconds = drawn + _DRAWS, seconds + time.perf_counter() - began
        state = environment.step(action)
        seen.append(_outcome(state))
        # All draws agree, and yet the real step went elsewhere. With chance that is rare.
        foreign += len(outcomes) == 1 and seen[-1] not in outcomes
        if state.terminated or state.truncated:
            state = environment.reset(len(seen))
    if foreign > max(len(seen) / 4, 1):
        raise UserError(
            f"The copies of {environment.name} are not in the original's position, or share state "
            f"with it: {foreign} of {len(seen)} steps went otherwise in them. {copies.REMEDY}"
        )
    return seen, drawn / seconds


def _foresees(simulator: Simulator, environment: Environment) -> bool:
    """Whether states that were reached alike, and look alike, are sure of different outcomes."""
    rng, deadline = np.random.default_rng(0), time.monotonic() + _SECONDS
    sure_of: dict[Any, set[Any]] = {}

    def note(history: Any, root: Any, action: Any) -> None:
        few = _draw(simulator, root, action, int(rng.integers(2**31)))
        if len(few) == 1 and few == _draw(simulator, root, action, 0, _DRAWS_TO_BE_SURE):
            sure_of.setdefault((history, np.asarray(action).tobytes()), set()).update(few)

    for seed in range(_STARTS):
        state, history, actions = environment.reset(seed), (), np.random.default_rng(0)
        while len(history) < 3 and not (state.terminated or state.truncated):
            history += (_outcome(state),)  # type: ignore[assignment]
            action = environment.random_action(actions)
            with simulator.planning([environment]) as (root,):
                note(history, root, action)
            state = environment.step(action)
        if any(len(outcomes) > 1 for outcomes in sure_of.values()):
            return True
        if time.monotonic() > deadline:
            break
    return False


def _draw(
    simulator: Simulator, root: Any, action: Any, seed: int, count: int = _DRAWS
) -> set[tuple]:
    seeds = np.full(count, np.random.default_rng(seed).integers(2**63), np.uint64)
    stepped = simulator.step([root] * count, np.array([action] * count), seeds, np.arange(count))
    return {_outcome(take(stepped.time_steps, row)) for row in range(count)}


def _outcome(state: TimeStep) -> tuple:
    seen = () if state.terminated else (leaf.tobytes() for leaf in state.observation)
    return float(state.reward), bool(state.terminated), *seen
