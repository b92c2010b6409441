"""The one loop of random play, which every look at an environment before a run goes through."""

import contextlib
import dataclasses
import itertools
import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from muzero_tf.envs.environment import Environment, TimeStep
from muzero_tf.envs.spaces import Observation
from muzero_tf.errors import EnvironmentCrash, UserError

_SILENT_SECONDS = 10  # After longer without a word, a user takes the run for stuck.

_log = logging.getLogger(__name__)


class Transition(NamedTuple):
    """One step, and whether it is the first of its episode."""

    before: TimeStep
    action: Any
    after: TimeStep
    is_first: bool


@dataclasses.dataclass
class Episode:
    """T steps. One that was cut short is neither terminated nor truncated.

    Attributes:
        rewards: `[T]` each is paid to the player who moved.
        movers: `[T]` who that was.
        actions: those of the steps that were kept, which are the first K.
        states: the K + 1 around those actions, or none.
    """

    rewards: Any = dataclasses.field(default_factory=list)
    terminated: bool = False
    truncated: bool = False
    movers: list[int] = dataclasses.field(default_factory=list)
    actions: list[Any] = dataclasses.field(default_factory=list)
    states: list[TimeStep] = dataclasses.field(default_factory=list)

    def add(self, step: Transition, most_entries: float) -> None:
        """Also keeps the step's action and states, unless its observation has more entries."""
        self.rewards.append(step.after.reward)
        self.movers.append(step.before.to_play)
        self.terminated, self.truncated = step.after.terminated, step.after.truncated
        if sum(leaf.size for leaf in step.after.observation) <= most_entries:
            self.actions.append(step.action)
            self.states += [step.before, step.after] if step.is_first else [step.after]

    @property
    def done(self) -> bool:
        """Whether it was played to its end."""
        return self.terminated or self.truncated

    @property
    def observations(self) -> Observation:
        """`[K + 1, ...]` per leaf."""
        return tuple(map(np.array, zip(*(x.observation for x in self.states), strict=True)))


def play(
    environment: Environment,
    steps: float = math.inf,
    seconds: float = math.inf,
    seeds: Iterable[int] | None = None,
    rng: np.random.Generator | None = None,
    step: Callable[[Any], TimeStep] | None = None,
    hold: int = 1,
) -> Iterator[Transition]:
    """Takes uniformly random legal actions, at least one, until a budget or the seeds run out.

    Args:
        environment: it is reset only when the next step is asked for.
        steps: the most steps, over all episodes.
        seconds: the most time.
        seeds: one for each episode. By default they count from 0.
        rng: draws the actions. By default its seed is 0.
        step: takes the place of `environment.step`.
        hold: an action is kept for up to so many steps, while it is legal.
    """
    rng, step = rng or np.random.default_rng(0), step or environment.step
    began, made, has_told = time.monotonic(), 0, False
    is_counted = math.isfinite(steps) and math.isinf(seconds)
    for seed in itertools.count() if seeds is None else seeds:
        state, is_first, left, action = environment.reset(seed), True, 0, 0
        while not state.done:
            if not (
                left and environment.spec.allows(state.legal_actions[None], np.array([action]))
            ):
                action = environment.random_action(rng)
                left = int(hold ** rng.random()) if hold > 1 else 1
            left -= 1
            before, state = state, step(action)
            yield Transition(before, action, state, is_first)
            made, is_first, spent = made + 1, False, time.monotonic() - began
            if made >= steps or spent > seconds:
                return
            if not has_told and spent > _SILENT_SECONDS and is_counted:
                has_told, wait = True, (steps - made) * spent / made
                _log.info("Looking at the environment by random play, for up to %.0f s more.", wait)


def episodes(played: Iterable[Transition], most_entries: float = math.inf) -> Iterator[Episode]:
    """Groups steps by episode. `most_entries` is as in `Episode.add`."""
    episode = Episode()
    for step in played:
        episode.add(step, most_entries)
        if episode.done:
            yield episode
            episode = Episode()
    if episode.rewards:
        yield episode


def trace(played: Iterable[Transition]) -> list[tuple]:
    """Equal for two plays in which an agent would have seen and earned the same."""
    return [(x.before.key(), x.after.key(), x.after.reward, x.after.done) for x in played]


def flattened(leaves: Sequence[np.ndarray]) -> np.ndarray:
    """`[T, N]` floats, from `[T, ...]` leaves."""
    return np.concatenate([x.reshape(len(x), -1) for x in leaves], axis=1, dtype=float)


def ignoring_failures() -> contextlib.suppress:
    """Ends play at the environment's first failure. Training meets that too, and reports it."""
    return contextlib.suppress(UserError, EnvironmentCrash)
