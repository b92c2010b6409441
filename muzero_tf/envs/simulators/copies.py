"""Copies of a Gymnasium environment as a simulator: by its `clone()`, or else by `copy.deepcopy`.

A copy carries the original's random generators, and would foresee its dice. So every generator that
it can reach is reseeded before each step, and is put back when planning ends.
"""

import contextlib
import copy
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle

from muzero_tf.envs.adapters.old_gym import GymAdapter
from muzero_tf.envs.adapters.pettingzoo import AecAdapter
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.simulators import generators
from muzero_tf.envs.simulators.interface import Stepped
from muzero_tf.envs.vector.batch import stack
from muzero_tf.errors import UserError

REMEDY = (
    "The environment needs a method clone() that returns an independent copy, which shares nothing "
    "that a step changes. docs/simulator.md shows one. Or use --model=learned."
)
_UNCHANGING = (gymnasium.Space, gymnasium.envs.registration.EnvSpec)
_ODD = 0x9E3779B97F4A7C15
_global_generators = threading.RLock()


class Copy(NamedTuple):
    """One state.

    Attributes:
        environment: it is never stepped. Its own copies are.
        shared: by id, the objects that those copies need no copy of. Generators are among them,
            since each step reseeds those anyway.
        generators: all that a step can draw from.
    """

    environment: Environment
    shared: dict[int, Any]
    generators: list[Any]


def core_of(env: Any) -> Any:
    """The user's own object, under every wrapper and adapter."""
    inner = env.unwrapped
    return inner.inner if isinstance(inner, GymAdapter | AecAdapter) else inner


def has_clone(env: Any) -> bool:
    """Whether the environment makes its own copies."""
    return callable(getattr(core_of(env), "clone", None))


def copy_of(environment: Environment) -> Environment:
    """A twin in the same position, whose generators are copies too."""
    return _copied(environment, {})[0]


class Copies:
    """No step is known to be certain, since the environment does not say when it draws."""

    only_wins_pay = False

    @contextlib.contextmanager
    def planning(self, environments: Sequence[Environment]) -> Iterator[list[Copy]]:
        with _global_generators:
            roots = [self._first_copy(environment) for environment in environments]
            borrowed = {id(x): x for root in roots for x in root.generators}.values()
            states = list(map(generators.get_state, borrowed))
            try:
                yield roots
            finally:
                for pair in zip(borrowed, states, strict=True):
                    generators.set_state(*pair)

    def step(
        self, states: Sequence[Copy], actions: np.ndarray, seeds: np.ndarray, draws: np.ndarray
    ) -> Stepped:
        steps = zip(states, actions, seeds.tolist(), draws.tolist(), strict=True)
        children = [self.child(state, action, seed + draw) for state, action, seed, draw in steps]
        time_steps = stack([child.environment.latest for child in children])
        movers = np.array([state.environment.latest.to_play for state in states])
        return Stepped(children, time_steps, movers, np.zeros(len(states), bool))

    def child(self, state: Copy, action: Any, seed: int) -> Copy:
        """Where the action leads, if the dice fall as this seed says."""
        twin, made = _copied(state.environment, state.shared)
        reachable = state.generators
        if made:  # By `clone()`, or by an earlier step.
            reachable = [x for x in reachable if id(x) in state.shared] + made
        for index, generator in enumerate(reachable):
            generators.reseed(generator, (seed + index * _ODD) % 2**64)
        twin.step(action)
        return Copy(twin, state.shared, reachable)

    def _first_copy(self, environment: Environment) -> Copy:
        core = core_of(environment.env)
        # A window belongs to the process, and no copy draws in it.
        windows = {id(x): None for x in vars(core).values() if "pygame." in repr(type(x))}
        held, classes = generators.held_by(environment.env)
        reachable = {id(x): x for x in (*generators.GLOBAL, *held, *generators.named_by(classes))}
        memo: dict[int, Any] = reachable | windows
        twin = _copied(environment, reachable | windows, memo)[0]
        if getattr(core, "render_mode", None) == "human":
            core_of(twin.env).render_mode = None
        unchanging = {id(x): x for x in memo.values() if isinstance(x, _UNCHANGING)}
        return Copy(twin, reachable | unchanging, list(reachable.values()))


def _copied(
    environment: Environment, shared: dict[int, Any], memo: dict[int, Any] | None = None
) -> tuple[Environment, list[Any]]:
    """An independent twin, and the generators that it does not share."""
    memo = dict(shared) if memo is None else memo
    core, twin, made = core_of(environment.env), copy.copy(environment), []
    if has_clone(environment.env):
        memo[id(core)] = clone = environment.call(core.clone)
        if not isinstance(clone, type(core)) or clone is core:
            raise UserError(f"{environment.name}: clone() must return a new {type(core).__name__}.")
        made = generators.held_by(clone)[0]
    try:
        if id(core) not in memo and _is_made_anew(type(core)):
            memo[id(core)] = blank = object.__new__(type(core))
            vars(blank).update(copy.deepcopy(vars(core), memo))
        twin.env = copy.deepcopy(environment.env, memo)
    except Exception as error:
        raise UserError(
            f"{environment.name} cannot be copied: copy.deepcopy raised {error!r}. {REMEDY}"
        ) from None
    made = made or list(filter(generators.is_generator, list(memo.values())[len(shared) :]))
    return twin, [x for x in made if id(x) not in shared]


def _is_made_anew(kind: type) -> bool:
    """EzPickle copies an environment by calling its constructor, which loses the position."""
    restore = getattr(kind, "__setstate__", None)
    return restore is EzPickle.__setstate__ and not hasattr(kind, "__deepcopy__")
