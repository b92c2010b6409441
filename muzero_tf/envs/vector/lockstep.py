"""The user's own `VectorEnv` as a batch."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

from muzero_tf.envs.adapters.vector_env import Lockstep, OneCopy
from muzero_tf.envs.environment import Environment, TimeStep
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.vector.batch import EnvBatch, stack


class LockstepBatch(EnvBatch):
    """Its size is the vector's. An `Environment` for each copy checks what that one returns."""

    in_lockstep = True

    def __init__(self, source: EnvSource, leader: Environment, lockstep: Lockstep) -> None:
        super().__init__(leader.spec, lockstep.size)
        self._leader, self._lockstep = leader, lockstep
        makers = (functools.partial(OneCopy, lockstep, i, leads=False) for i in range(self.size))
        self.copies = [Environment(dataclasses.replace(source, make=x), self.spec) for x in makers]
        self._last_live: dict[int, TimeStep] = {}

    def reset(self, indices: Iterable[int], seeds: Iterable[int]) -> TimeStep:
        """Only a reset of all copies takes a seed. Otherwise the vector has begun the episodes."""
        indices = list(indices)
        if len(indices) == self.size:
            self._leader.call(self._lockstep.reset, int(next(iter(seeds))))
        for i in indices:
            # A copy that has yet to be reset shows an old state, in which any action will do.
            self.pausing[i] = self._lockstep.resets[i] is None
            if not self.pausing[i]:
                self._last_live[i] = self.copies[i].reset(0)
        return stack([self._last_live[i] for i in indices])

    def step(self, indices: Iterable[int], actions: Iterable[Any]) -> TimeStep:
        chosen = dict(zip(indices, actions, strict=True))
        decoded = {i: self.spec.decode_action(action) for i, action in chosen.items()}
        self._leader.call(self._lockstep.step, decoded)
        states = [
            self._last_live[i]._replace(truncated=True)
            if self.pausing[i]
            else self.copies[i].step(x)
            for i, x in chosen.items()
        ]
        self.pausing[list(chosen)] = False
        return stack(states)

    def close(self) -> None:
        self._leader.close()
