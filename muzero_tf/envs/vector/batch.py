"""The batched contract that actors and evaluators step."""

import abc
import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from muzero_tf.envs.adapters import atari
from muzero_tf.envs.environment import Environment, TimeStep
from muzero_tf.envs.hangs import watchdog
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import EnvironmentCrash, UserError


class EnvBatch(abc.ABC):
    """`size` copies of an environment. Nothing resets by itself: the caller seeds each episode.

    `reset` and `step` act on the copies in `indices`, and return one row for each of them.

    Attributes:
        environments: the copies, if they are objects of this process.
        in_lockstep: whether the copies can only be seeded all at once, and none can wait. One copy
            can then be reset only where its episode has ended.
        slow_to_seed: whether a reset is much faster with `atari.UNSEEDED` in place of a seed.
        pausing: `[size]` whether a copy's next step only prepares its next episode. That step is no
            transition, and ends as if by a time limit.
    """

    environments: Sequence[Environment] = ()
    in_lockstep = False
    slow_to_seed = False

    def __init__(self, spec: EnvSpec, size: int) -> None:
        self.spec = spec
        self.size = size
        self.pausing = np.zeros(size, bool)

    @abc.abstractmethod
    def reset(self, indices: Iterable[int], seeds: Iterable[int]) -> TimeStep:
        """Starts an episode in each of the given copies."""

    @abc.abstractmethod
    def step(self, indices: Iterable[int], actions: Iterable[Any]) -> TimeStep:
        """Takes an action in each of the given copies. One left out may need a reset."""

    @abc.abstractmethod
    def close(self) -> None:
        """Closes every copy."""


class SeparateCopies(EnvBatch):
    """Each copy is an `Environment` of its own, which waits while others step."""

    def reset(self, indices: Iterable[int], seeds: Iterable[int]) -> TimeStep:
        return stack(self.call("reset", list(zip(indices, map(int, seeds), strict=True))))

    def step(self, indices: Iterable[int], actions: Iterable[Any]) -> TimeStep:
        return stack(self.call("step", list(zip(indices, actions, strict=True))))

    @abc.abstractmethod
    def call(self, method: str, requests: Sequence[tuple[int, Any]]) -> list[TimeStep]:
        """Calls a method of `Environment` for each (index, argument)."""


class SerialBatch(SeparateCopies):
    """Steps the copies one after another, in this process."""

    def __init__(
        self,
        source: EnvSource,
        spec: EnvSpec,
        size: int,
        first: Environment | None = None,
        or_fewer: bool = False,
    ) -> None:
        """With `or_fewer`, it makes do with as many copies as can be opened."""
        self.environments = copies = [first or Environment(source, spec)]
        try:
            while len(copies) < size:
                try:
                    copies.append(Environment(source, spec))
                except EnvironmentCrash as crash:
                    if or_fewer:
                        break
                    raise UserError(
                        f"Only {len(copies)} of {size} copies of {source.name} could be opened. "
                        f"The next raised {crash.__cause__!r}. Give --num_envs={len(copies)}."
                    ) from None
                if copies[-1].env.unwrapped is copies[0].env.unwrapped:
                    raise UserError(
                        f"{source.name} must make a new environment each time it is called."
                    )
        except BaseException:
            with contextlib.suppress(Exception):  # That must not hide the first failure.
                self.close()
            raise
        super().__init__(spec, len(copies))

    def call(self, method: str, requests: Sequence[tuple[int, Any]]) -> list[TimeStep]:
        calls = (getattr(self.environments[index], method)(value) for index, value in requests)
        return watchdog.current().several(list, calls)

    def close(self) -> None:
        with contextlib.ExitStack() as stack:  # One that fails must not keep the others open.
            for environment in self.environments:
                stack.callback(environment.close)


class AtariBatch(EnvBatch):
    """Steps all emulators in one native call, even those that are left out."""

    slow_to_seed = True

    def __init__(self, game: atari.Game, spec: EnvSpec, size: int) -> None:
        super().__init__(spec, size)
        self._emulators = atari.Emulators(game, size)

    def reset(self, indices: Iterable[int], seeds: Iterable[int]) -> TimeStep:
        frames = self._emulators.reset(indices, seeds)
        return self._time_step(frames, np.zeros(len(frames)), *np.zeros((2, len(frames)), bool))

    def step(self, indices: Iterable[int], actions: Iterable[Any]) -> TimeStep:
        return self._time_step(*self._emulators.step(indices, actions))

    def close(self) -> None:
        self._emulators.close()

    def _time_step(
        self, frames: np.ndarray, reward: np.ndarray, terminated: np.ndarray, truncated: np.ndarray
    ) -> TimeStep:
        legal = np.ones((len(frames), self.spec.num_actions), bool)
        ends = terminated, truncated & ~terminated
        to_play, nothing = np.zeros(len(frames), int), np.zeros((len(frames), 0))
        return TimeStep((frames,), legal, to_play, reward.astype(float), *ends, nothing, nothing)


def stack(steps: Sequence[TimeStep]) -> TimeStep:
    """Joins time steps along a new leading axis."""
    observations, *others = zip(*steps, strict=True)
    leaves = tuple(np.array(leaf) for leaf in zip(*observations, strict=True))
    return TimeStep(leaves, *map(np.array, others))


def take(batch: TimeStep, rows: Any) -> TimeStep:
    """Indexes every array of a batch."""
    leaves = tuple(leaf[rows] for leaf in batch.observation)
    return TimeStep(leaves, *(field[rows] for field in batch[1:]))


def replace_rows(batch: TimeStep, indices: Any, rows: TimeStep) -> TimeStep:
    """A copy of `batch` with `rows` at `indices`."""

    def replaced(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        copy = old.copy()
        copy[indices] = new
        return copy

    leaves = tuple(map(replaced, batch.observation, rows.observation))
    return TimeStep(leaves, *map(replaced, batch[1:], rows[1:]))
