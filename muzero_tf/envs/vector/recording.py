"""A batch that keeps what happens in it."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from muzero_tf.envs.environment import Environment, TimeStep
from muzero_tf.envs.vector.batch import EnvBatch, take
from muzero_tf.envs.vector.lockstep import LockstepBatch


class Recording(NamedTuple):
    """An episode's T + 1 states, and the T actions between them, as agents see those.

    `observed` has the states' observations as the environment gave them.
    """

    states: list[TimeStep]
    actions: list[np.ndarray]
    observed: list[Any]


class RecordingBatch(EnvBatch):
    """Wraps a batch, and calls `watchers` with its first copy after each reset and each step."""

    def __init__(
        self, envs: EnvBatch, watchers: Sequence[Callable[[Environment], None]] = ()
    ) -> None:
        super().__init__(envs.spec, envs.size)
        self._envs, self._watchers = envs, watchers
        self.environments, self.in_lockstep = envs.environments, envs.in_lockstep
        self._copies = envs.copies if isinstance(envs, LockstepBatch) else envs.environments
        self._begun: list[Recording] = []
        self._live: dict[int, Recording] = {}

    @property
    def episodes(self) -> list[Recording]:
        """Those in which a step was taken, in the order in which they began."""
        return [episode for episode in self._begun if episode.actions]

    def reset(self, indices: Iterable[int], seeds: Iterable[int]) -> TimeStep:
        indices = list(indices)
        for index in indices:
            self._live[index] = Recording([], [], [])
            self._begun.append(self._live[index])
        return self._kept(indices, self._envs.reset(indices, seeds))

    def step(self, indices: Iterable[int], actions: Iterable[Any]) -> TimeStep:
        indices, actions = list(indices), list(actions)
        for index, action in zip(indices, actions, strict=True):
            self._live[index].actions.append(np.asarray(action, self.spec.action_dtype))
        return self._kept(indices, self._envs.step(indices, actions))

    def close(self) -> None:
        self._envs.close()

    def _kept(self, indices: list[int], states: TimeStep) -> TimeStep:
        for row, index in enumerate(indices):
            episode = self._live[index]
            episode.states.append(state := take(states, row))
            # Atari's native batch has no copies, and its frames are stored as they come.
            raw = self._copies[index].observed if self._copies else state.observation[0]
            episode.observed.append(copy.deepcopy(raw))
        for watch in self._watchers:
            watch(self.environments[0])
        return states
