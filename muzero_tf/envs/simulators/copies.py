"""Copies of a Gymnasium environment as a simulator: by its `clone()`, or else by `copy.deepcopy`.

A copy carries the original's random generators, and would foresee its dice. So every generator that
it can reach is reseeded before each copy and step, and is put back when planning ends.
"""

import contextlib
import copy
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle

from muzero_tf.envs.environment import Environment, TimeStep
from muzero_tf.envs.hangs import watchdog
from muzero_tf.envs.simulators import fairness, generators
from muzero_tf.envs.simulators.interface import Stepped
from muzero_tf.envs.simulators.layers import cloning_layer, core_of, layers_of
from muzero_tf.envs.vector.batch import stack
from muzero_tf.errors import UserError

REMEDY = (
    "The environment needs a method clone() that returns an independent copy, which shares nothing "
    "that a step changes. docs/simulator.md shows one."
)
_UNCHANGING = (gymnasium.Space, gymnasium.envs.registration.EnvSpec)
_ODD = 0x9E3779B97F4A7C15
_ANOTHER_STREAM = 2**63


class Copy(NamedTuple):
    """One state.

    Attributes:
        environment: the twin.
        shared: by id, the objects that those copies need no copy of. Generators are among them,
            since each step reseeds those anyway.
        generators: all that a step can draw from.
        cloning: the place among its layers of the one that has a `clone()`, if any.
    """

    environment: Environment
    shared: dict[int, Any]
    generators: list[Any]
    cloning: int | None


class Copies:
    """No step is known to be certain, since the environment does not say when it draws."""

    only_wins_pay = False

    @contextlib.contextmanager
    def planning(self, environments: Sequence[Environment]) -> Iterator[list[Copy]]:
        for environment in environments:
            fairness.require_fair_copies(environment.env, environment.name)
        reachable = [generators.of(environment.env) for environment in environments]
        with generators.restored(x for each in reachable for x in each):
            yield list(map(_first_copy, environments, reachable))

    def step(
        self, states: Sequence[Copy], actions: np.ndarray, seeds: np.ndarray, draws: np.ndarray
    ) -> Stepped:
        steps = zip(states, actions, seeds.tolist(), draws.tolist(), strict=True)
        calls = (self.child(state, action, seed + draw) for state, action, seed, draw in steps)
        children: list[Copy] = watchdog.current().several(list, calls)
        time_steps = stack([child.environment.latest for child in children])
        movers = np.array([state.environment.latest.to_play for state in states])
        return Stepped(children, time_steps, movers, np.zeros(len(states), bool))

    def go_on(
        self, states: Sequence[Copy], actions: np.ndarray, seeds: np.ndarray, draws: np.ndarray
    ) -> Stepped:
        movers = np.array([state.environment.latest.to_play for state in states])
        calls = map(self.advance, states, actions, (seeds + draws).tolist())
        time_steps = stack(watchdog.current().several(list, calls))
        return Stepped(list(states), time_steps, movers, np.zeros(len(states), bool))

    def child(self, state: Copy, action: Any, seed: int) -> Copy:
        """Where the action leads, if the dice fall as this seed says."""
        twin = self.copy(state, seed)
        self.advance(twin, action, seed)
        return twin

    def copy(self, state: Copy, seed: int) -> Copy:
        """The same position, with its hidden parts drawn anew by this seed."""
        if state.cloning is not None:
            _reseed(state.generators, seed + _ANOTHER_STREAM)
        twin = _copied(state, dict(state.shared))
        if fairness.has_known_hidden_state(core := core_of(twin.environment.env)):
            _reseed(twin.generators, seed + _ANOTHER_STREAM)
            fairness.resample_hidden_state(core)
        return twin

    def advance(self, state: Copy, action: Any, seed: int) -> TimeStep:
        """Steps a copy in place, with the dice falling as this seed says."""
        _reseed(state.generators, seed)
        return state.environment.step(action)


def _reseed(reachable: Sequence[Any], seed: int) -> None:
    for index, generator in enumerate(reachable):
        generators.reseed(generator, (seed + index * _ODD) % 2**64)


def _first_copy(environment: Environment, reachable: list[Any]) -> Copy:
    layers, core = layers_of(environment.env), core_of(environment.env)
    places = {id(layer): index for index, layer in enumerate(layers)}
    shared = {id(x): x for x in reachable}
    # A window belongs to the process, and no copy draws in it.
    memo = shared | {id(x): None for x in vars(core).values() if "pygame." in repr(type(x))}
    cloning = places.get(id(cloning_layer(environment.env)))
    twin = _copied(Copy(environment, shared, reachable, cloning), memo)
    _refuse_references_to_original(twin.environment, layers)
    if getattr(core, "render_mode", None) == "human":
        core_of(twin.environment.env).render_mode = None
    unchanging = {id(x): x for x in memo.values() if isinstance(x, _UNCHANGING)}
    return twin._replace(shared=shared | unchanging)


def _refuse_references_to_original(twin: Environment, originals: Sequence[Any]) -> None:
    """`copy.deepcopy` shares functions, so one that closes over `self` reads the original."""
    ids = set(map(id, originals))
    for part in generators.parts_of(twin.env):
        refers_back = any(id(x) in ids for x in generators.bound_into(part))
        # The libraries' wrappers close over an environment only to read its spaces.
        if refers_back and generators.is_users(
            getattr(getattr(part, "func", part), "__module__", "")
        ):
            raise UserError(
                f"The copies of {twin.name} are not independent: "
                f"{getattr(part, '__qualname__', part)} still refers to the original. Make it a "
                "method that is called on self, or write a clone() that gives the copy its own."
            )


def _copied(state: Copy, memo: dict[int, Any]) -> Copy:
    """An independent twin, which shares what is in `memo`."""
    environment, known, made = state.environment, len(memo), []
    core, twin = core_of(environment.env), copy.copy(environment)
    if state.cloning is not None:
        layer = layers_of(environment.env)[state.cloning]
        memo[id(layer)] = clone = environment.call(layer.clone)
        if not isinstance(clone, type(layer)) or clone is layer:
            kind = type(layer).__name__
            raise UserError(f"{environment.name}: clone() must return a new {kind}.")
        memo[id(core)] = core_of(clone)
        made = generators.held_by(clone)
    try:
        if id(core) not in memo and _is_made_anew(type(core)):
            memo[id(core)] = blank = object.__new__(type(core))
            vars(blank).update(copy.deepcopy(vars(core), memo))
        twin.env = copy.deepcopy(environment.env, memo)
    except Exception as error:
        raise UserError(
            f"{environment.name} cannot be copied: copy.deepcopy raised {error!r}. {REMEDY}"
        ) from None
    made += filter(generators.is_generator, list(memo.values())[known:])
    if not made:
        return state._replace(environment=twin)
    # They were made by `clone()`, or by an earlier step.
    kept = [x for x in state.generators if id(x) in state.shared]
    own = [x for x in made if id(x) not in state.shared]
    return state._replace(environment=twin, generators=kept + own)


def _is_made_anew(kind: type) -> bool:
    """EzPickle copies an environment by calling its constructor, which loses the position."""
    restore = getattr(kind, "__setstate__", None)
    return restore is EzPickle.__setstate__ and not hasattr(kind, "__deepcopy__")
