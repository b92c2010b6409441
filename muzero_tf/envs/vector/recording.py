"""A batch of one that keeps what happens in it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from muzero_tf.envs.environment import Environment, TimeStep
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.vector.batch import SerialBatch


class Recording(NamedTuple):
    """An episode's T + 1 states, and the T actions between them, as agents see those."""

    states: list[TimeStep]
    actions: list[np.ndarray]


class RecordingBatch(SerialBatch):
    """Calls `watch` with the environment after each reset and each step."""

    def __init__(
        self, source: EnvSource, spec: EnvSpec, watch: Callable[[Environment], None] | None = None
    ) -> None:
        super().__init__(source, spec, 1)
        self._watch = watch
        self.episodes: list[Recording] = []

    def call(self, method: str, requests: Sequence[tuple[int, Any]]) -> list[TimeStep]:
        """Resets or steps the one copy."""
        (state,) = super().call(method, requests)
        if method == "reset":
            self.episodes.append(Recording([], []))
        else:
            self.episodes[-1].actions.append(np.asarray(requests[0][1], self.spec.action_dtype))
        self.episodes[-1].states.append(state)
        if self._watch:
            self._watch(self.environments[0])
        return [state]
