"""The user's own rule, `(observation, info) -> action`, as something that plays an environment."""

import copy
import inspect
import os
import re
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from muzero_tf import seeding
from muzero_tf.config.references import Reference
from muzero_tf.envs.environment import Environment, TimeStep
from muzero_tf.envs.logs.episodes import Dataset
from muzero_tf.envs.spaces import stacked
from muzero_tf.errors import UserError

_RANDOM_SHARE = 0.1  # Of a demonstration's moves. They show what else could have been done.


class Mover(Protocol):
    """Plays one episode at a time."""

    def reset(self, seed: int) -> None:
        """Begins an episode."""

    def move(self, environment: Environment) -> tuple[Any, Any]:
        """The arguments of its `step`."""


def is_named(text: str) -> bool:
    """Whether a flag's text is a `module:name`, and no run's folder or URL."""
    is_name = re.fullmatch(r"[\w.]{2,}:[^/\\]+|\w:\w+", text) and not os.path.exists(text)
    return isinstance(text, Reference) or bool(is_name)


def read(given: Any) -> str:
    """A flag's text, from a name, a folder, a run, or the rule itself."""
    if given is None or isinstance(given, str):
        return given or ""
    if isinstance(given, os.PathLike):
        return os.fspath(given)
    if not callable(given):
        raise UserError(f"A rule is a function (observation, info) -> action, not {given!r}.")
    return Reference.to(given)


class Rule:
    """A function, or a class of such, whose `reset()` is called before each episode."""

    def __init__(self, flag: str, name: str) -> None:
        self._name, target = f"--{flag}={name}", Reference.resolve(flag, name).target
        try:
            if isinstance(target, type):
                inspect.signature(target).bind()
        except TypeError as error:
            raise UserError(f"{self._name} must need no arguments to be made: {error}.") from None
        self._rule = target() if isinstance(target, type) else target
        if not callable(self._rule):
            raise UserError(f"{self._name} needs a method __call__(self, observation, info).")
        taken = inspect.signature(self._rule)
        try:
            taken.bind(None, None)
        except TypeError:
            raise UserError(f"{self._name} must take (observation, info), not {taken}.") from None

    def reset(self, seed: int) -> None:
        getattr(self._rule, "reset", lambda: None)()

    def move(self, environment: Environment) -> tuple[Any, Any]:
        spec, seen = environment.spec, copy.deepcopy(environment.observed)
        member = self._rule(seen, environment.info)
        vector = spec.action_vector
        if not (vector and vector.nested) and np.size(member) == np.prod(spec.action_shape):
            member = np.reshape(member, vector.shape if vector else ())
        try:
            action = spec.encode_actions(stacked([member]), 1)
            if not spec.allows(environment.latest.legal_actions[None], action)[0]:
                raise UserError("the mask forbids it")
        except UserError as error:
            cause = str(error).replace(" at step 0", "")
            raise UserError(f"{self._name} returned {member!r}: {cause}.") from None
        if vector and not vector.nested:
            return action[0], np.asarray(member, vector.dtype)
        return action[0], member if vector else None


class RandomMoves:
    """Uniformly random legal ones."""

    def reset(self, seed: int) -> None:
        self._rng = seeding.stream(seed, "baseline")

    def move(self, environment: Environment) -> tuple[Any, Any]:
        return environment.random_action(self._rng), None


def episode(
    mover: Mover, environment: Environment, seed: int, limit: int, random_share: float = 0.0
) -> Iterator[tuple[Any, TimeStep]]:
    """Each state with the action that led to it, which for the first is None."""
    rng = seeding.stream(seed, "overruled")
    yield None, (state := environment.reset(seed))
    mover.reset(seed)
    while not state.done and environment.steps < limit:
        action, member = mover.move(environment)
        if rng.random() < random_share:
            action, member = environment.random_action(rng), None
        yield action, (state := environment.step(action, member))


def demonstration(rule: Rule, environment: Environment, steps: int, seed: int) -> Dataset:
    """So many steps of the rule's play, with some of its moves random."""
    rng, spec, episodes = seeding.stream(seed, "demonstration"), environment.spec, []
    while steps > 0:
        played = episode(rule, environment, seeding.draw_seed(rng), steps, _RANDOM_SHARE)
        actions, states, seen = zip(
            *((*step, copy.deepcopy(environment.observed)) for step in played), strict=True
        )
        masks = {"action_mask": [x.legal_actions for x in states]} if spec.masked else {}
        episodes.append(
            {
                "observations": stacked(list(seen)),
                "actions": spec.decode_actions(np.array(actions[1:])),
                "rewards": [x.reward for x in states[1:]],
                "terminations": [x.terminated for x in states[1:]],
                "truncations": [x.truncated for x in states[1:]],
                "infos": masks,
            }
        )
        steps -= len(actions) - 1
    return Dataset(episodes)
