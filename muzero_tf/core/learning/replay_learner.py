"""The part of a learner that keeps replay, and saves it with its variables."""

import abc
import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import seeding
from muzero_tf.core.config import ReplayConfig
from muzero_tf.core.contract import Learner, State
from muzero_tf.core.learning.memory import Memory, Sequences, with_beliefs
from muzero_tf.core.learning.train_step import (
    Loss,
    TrainStep,
    require_even_split,
    require_finite_weights,
)
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks.weights import VariableSet, Weights
from muzero_tf.replay.buffer import ReplayBuffer, Sample, replay_columns
from muzero_tf.replay.segment import Segment
from muzero_tf.replay.sequences import SPAN, sample_around
from muzero_tf.replay.table import Column, Table

_GROUP = 8  # With a memory, the rows of a batch that share one sequence.


def columns_for(
    spec: EnvSpec, own: Mapping[str, Column], belief_size: int = 0
) -> dict[str, Column]:
    """What replay stores of each step: that which every agent needs, and its `own`."""
    belief = {"belief": Column((belief_size,), np.float32)} if belief_size else {}
    observation = [Column(leaf.shape, leaf.dtype) for leaf in spec.leaves]
    return replay_columns(observation, spec.num_actions, {**own, **belief})


class ReplayLearner(Learner):
    """A subclass makes the train step, calls `_track`, and updates."""

    train_step: TrainStep

    def __init__(
        self,
        config: ReplayConfig,
        columns: Mapping[str, Column],
        seed: int,
        strategy: tf.distribute.Strategy,
    ) -> None:
        require_even_split(config.batch_size, "--batch_size", strategy)
        self.replay = ReplayBuffer(
            config.replay_capacity,
            columns,
            alpha=config.priority_alpha,
            beta=config.priority_beta,
            priority_floor=config.priority_floor,
        )
        self._shape = config.updates_per_call, config.batch_size
        self._settings, self._group, self._reach = config, 1, (0, 0)
        if config.belief_size:
            self._group = math.gcd(_GROUP, config.batch_size // strategy.num_replicas_in_sync)
        self._acting = "target" if config.act_with_target else "online"
        self._rng = seeding.stream(seed, "replay")
        self._variables: dict[str, VariableSet] = {}
        self._last_update: dict[str, np.ndarray] = {}  # Distributions, by tag.

    @property
    def tables(self) -> Mapping[str, Table]:
        """Replay's rows."""
        return {"replay": self.replay.table}

    @property
    def can_update(self) -> bool:
        """Whether replay holds a step whose outcome is known."""
        return self.replay.can_sample

    @property
    def updates_per_call(self) -> int:
        """As the flag says."""
        return self._shape[0]

    def limit_updates(self, count: int) -> None:
        self._shape = min(self._shape[0], count), self._shape[1]

    def start_from(self, weights: Weights, flags: Mapping[str, Any]) -> None:
        for name in ("online", "target"):
            self._variables[name].write(weights)

    def compile(self) -> None:
        """Takes a step on one row, filled or not, and undoes it."""
        before = [(variables, variables.read()) for variables in self._variables.values()]
        places = np.arange(np.prod(self._shape)).reshape(self._shape)
        sample = Sample(np.zeros(places.size, np.int64), np.ones(places.size, np.float32))
        slots = np.zeros((places.size // self._group, sum(self._reach) + SPAN), np.int64)
        rows = self._batch(sample._replace(sequences=slots), np.random.default_rng(0))
        self.train_step.run(rows, places, 0)
        for variables, values in before:
            variables.write(values)

    def observe(self, segment: Segment) -> None:
        if units := self._settings.belief_size:  # Logs hold none.
            blank = np.zeros((*segment.reward.shape, units), np.float32)
            segment = segment._replace(recorded={"belief": blank} | segment.recorded)
        self.replay.add(segment)

    def get_weights(self) -> Weights:
        """The online networks' weights, or with `--act_with_target` the target's."""
        return require_finite_weights(self._variables[self._acting].read())

    def histograms(self) -> dict[str, np.ndarray]:
        """The last batch, the priorities and the norm of each parameter."""
        if not self._last_update:
            return {}
        return {
            **{tag: np.asarray(values) for tag, values in self._last_update.items()},
            "replay/priorities": self.replay.priorities(),
            "norms/parameters": np.array([np.linalg.norm(w) for w in self.get_weights().values()]),
        }

    def get_state(self) -> State:
        """Weights, optimiser, priorities and the random stream."""
        return {
            **{name: dict(variables.read()) for name, variables in self._variables.items()},
            "replay": self.replay.get_state(),
            "rng": self._rng.bit_generator.state,
        }

    def set_state(self, state: State) -> None:
        """An optimiser whose state is empty starts anew."""
        for name, variables in self._variables.items():
            if state[name]:
                variables.write(state[name])
        self.replay.set_state(state["replay"])
        self._rng.bit_generator.state = state["rng"]

    def _track(self, online: keras.Model, target: keras.Model) -> None:
        """Names the variables that are saved."""
        self._variables = {
            "online": VariableSet(online.weights),
            "target": VariableSet(target.weights),
            "optimizer": VariableSet(self.train_step.optimizer_variables),
        }

    @abc.abstractmethod
    def _rows(self, sample: Sample, rng: np.random.Generator) -> Any:
        """The nest of arrays that the loss takes, with a row for each of the sample's."""

    def _remembering(self, loss: Loss, memory: Memory | None, steps_ahead: int) -> Loss:
        """The loss that the train step takes. It reads states up to so many steps after a row."""
        if memory is None:
            return loss
        before = vars(self._settings)["memory_steps"]
        self._reach = before, steps_ahead + -(before + SPAN + steps_ahead) % self._group
        return with_beliefs(loss, memory, self._group)

    def _batch(self, sample: Sample, rng: np.random.Generator) -> Any:
        """What that loss takes."""
        rows = self._rows(sample, rng)
        if not self._settings.belief_size:
            return rows
        return rows, Sequences.read(self.replay, sample.sequences, self._group)

    def _sample(self) -> tuple[Sample, np.ndarray]:
        """The rows of one call's N batches, batch after batch, and their `[N, B]` places."""
        count, size = self._shape[0], self._shape[1] // self._group
        ids, weights, _ = self.replay.sample(count * size, self._rng)
        # A sample comes sorted, and each batch gets one of every N neighbours. Were it always the
        # same one, its rows would be evenly spaced, and could all fall on one hour of the day.
        order = self._rng.permuted(np.arange(count * size).reshape(size, count), axis=1).T.ravel()
        sample = Sample(ids[order], weights[order])
        if self._settings.belief_size:
            sample = sample_around(self.replay, sample.ids, self._group, *self._reach, self._rng)
        return sample, np.arange(len(sample.ids)).reshape(count, -1)
