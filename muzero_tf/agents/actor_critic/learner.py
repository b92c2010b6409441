"""The part of a learner that takes in a segment and works through it in minibatches."""

import abc
import collections
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import ops, seeding
from muzero_tf.agents.actor_critic.config import ActorCriticConfig
from muzero_tf.agents.actor_critic.networks import ActorCritic
from muzero_tf.agents.actor_critic.rollout import Rollout, states_seen
from muzero_tf.agents.actor_critic.running_sums import RunningSums
from muzero_tf.compat.tracing import Compiled
from muzero_tf.config import knots
from muzero_tf.core.acting.history import History, Tensors
from muzero_tf.core.contract import Learner, Metrics, State
from muzero_tf.core.learning.train_step import (
    Optimized,
    TrainStep,
    require_finite,
    require_finite_weights,
)
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks.weights import VariableSet, Weights
from muzero_tf.replay.segment import Segment
from muzero_tf.replay.table import Table

# With --robust_scales: in units of a common reward, and then of a typical return.
_LARGEST_REWARD, _LARGEST_SCALED_REWARD = 1000, 10
_OPTIMIZERS: dict[str, Callable[..., keras.Optimizer]] = {
    "adam": functools.partial(keras.optimizers.Adam, epsilon=1e-6),
    # Keras adds epsilon under the root, so this is 1e-5 beside it.
    "rmsprop": functools.partial(keras.optimizers.RMSprop, rho=0.99, epsilon=1e-10),
    "sgd": functools.partial(keras.optimizers.SGD, momentum=0.9),
}


class ActorCriticLearner(Learner):
    """A subclass queues each segment's minibatches, and gives the loss on one.

    The runner empties the queue before it saves, so the queue is no part of the state.
    """

    train_step: TrainStep

    def __init__(
        self, config: ActorCriticConfig, spec: EnvSpec, seed: int, strategy: tf.distribute.Strategy
    ) -> None:
        self._shared, self._spec, self._strategy = config, spec, strategy
        self._rng = seeding.stream(seed, "minibatches")
        with strategy.scope():
            self.networks = ActorCritic(config, spec, seeding.stream(seed, "init"))
            # XLA cannot write to the variables of several devices.
            self._compile = functools.partial(
                Compiled, jit_compile=not tf.distribute.has_strategy()
            )
        self._compiled_normalizers = self._compile(self._update_normalizers)
        self._compiled_values = self._compile(self._first_values)
        self._variables = {"online": VariableSet(self.networks.weights)}
        self._sums = {"returns": RunningSums(config.discount)}
        self._updates = 0
        self._rows: Any = None  # A nest of arrays, from which minibatches take rows.
        self._queue: collections.deque[np.ndarray] = collections.deque()
        self._segment_metrics: Metrics = {}  # Reported with the segment's first update.
        self._last_update: dict[str, np.ndarray] = {}

    @property
    def tables(self) -> Mapping[str, Table]:
        """There is no replay."""
        return {}

    @property
    def can_update(self) -> bool:
        """Whether a minibatch of the last segment is left."""
        return bool(self._queue)

    @property
    def updates_per_call(self) -> int:
        """All that are queued."""
        return len(self._queue)

    def update(self, env_steps: int) -> Metrics:
        """Takes a gradient step on each of the next `updates_per_call` minibatches."""
        places = np.array([self._queue.popleft() for _ in range(self.updates_per_call)])
        details, norms, rate = self.train_step.run(self._rows, places, env_steps)
        metrics = {tag: values.reshape(len(places), -1).mean(1) for tag, values in details.items()}
        require_finite(metrics | {"gradient": norms})
        self._updates += len(places)
        self._last_update["norms/gradients"] = norms
        metrics |= self._segment_metrics | self.train_step.metrics(norms, rate)
        self._segment_metrics = {}
        return metrics

    def get_weights(self) -> Weights:
        """The magnet's weights if there is one, and else those that explore."""
        return self._read("magnet" if "magnet" in self._variables else "online")

    def exploring_weights(self) -> Weights:
        return self._read("online")

    def _read(self, name: str) -> Weights:
        """With the normalisers and the count of updates."""
        weights = require_finite_weights(self._variables[name].read())
        return {**weights, self.networks.version.path: np.array(self._updates, np.float32)}

    def start_from(self, weights: Weights, flags: Mapping[str, Any]) -> None:
        for name in self._variables.keys() & {"online", "target", "magnet"}:
            self._variables[name].write(weights)

    def histograms(self) -> dict[str, np.ndarray]:
        """The last segment's actions and the last update's gradients."""
        return self._last_update

    def get_state(self) -> State:
        """Weights, optimisers, normalisers and the random stream."""
        return {
            **{name: dict(variables.read()) for name, variables in self._variables.items()},
            "sums": {name: sums.get_state() for name, sums in self._sums.items()},
            "updates": self._updates,
            "rng": self._rng.bit_generator.state,
        }

    def set_state(self, state: State) -> None:
        for name, variables in self._variables.items():
            variables.write(state[name])
        for name, sums in self._sums.items():
            sums.set_state(state["sums"][name])
        self._updates = state["updates"]
        self._rng.bit_generator.state = state["rng"]

    @abc.abstractmethod
    def _loss(self, batch: Any, env_steps: tf.Tensor) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        """The loss on a minibatch and, by tag, `[rows, ...]` samples to average and log."""

    def _optimize(
        self, groups: Mapping[str, tuple[Sequence[keras.Variable], float | None]]
    ) -> None:
        """Makes the train step, with an optimiser for each named group of variables.

        A group may have a first rate of its own, which keeps its proportion to the common one.
        """
        config = self._shared
        with self._strategy.scope():
            parts = [
                Optimized(
                    variables,
                    _OPTIMIZERS[config.optimizer](rate or config.learning_rate, name=name),
                    functools.partial(self._learning_rate, rate),
                )
                for name, (variables, rate) in groups.items()
            ]
            self.train_step = TrainStep(
                self._strategy, self._loss, parts, max_norm=config.max_grad_norm
            )
        self._variables["optimizer"] = VariableSet(self.train_step.optimizer_variables)

    def _learning_rate(self, first: float | None, env_steps: tf.Tensor) -> tf.Tensor:
        config = self._shared
        if config.learning_rate_schedule:
            steps, rates = knots.parse("learning_rate_schedule", config.learning_rate_schedule)
            scale = first / max(*rates, 1e-30) if first else 1.0  # A warm-up may start from 0.
            return scale * ops.piecewise_linear(env_steps, steps, rates)
        return self._decayed(env_steps, first or config.learning_rate, config.learning_rate_floor)

    def _entropy_weight(self, env_steps: tf.Tensor) -> tf.Tensor:
        config = self._shared
        if text := config.entropy_schedule:
            return ops.piecewise_linear(env_steps, *knots.parse("entropy_schedule", text))
        return self._decayed(env_steps, config.entropy_weight, config.entropy_weight_floor)

    def _decayed(self, env_steps: tf.Tensor, initial: float, floor: float) -> tf.Tensor:
        return ops.linear_decay(env_steps, initial, initial * floor, self._shared.schedule_steps)

    def _rollout(self, segment: Segment) -> Rollout:
        """Updates the normalisers first, so that training sees the ones that acting will use."""
        seen = states_seen(segment)
        rewards, scales = segment.reward, self.networks.scales
        clipped = scales is not None and self._shared.normalize_returns
        if scales is not None:
            scales.observe(segment)
        # An early end gives up the offsets of all later steps at once, which is no outlier.
        whole = segment.terminated & bool(self._shared.reward_offset)
        if scales is not None and clipped:
            limit = _LARGEST_REWARD * scales.reward_unit.size.numpy()
            rewards = np.where(whole, rewards, rewards.clip(-limit, limit))
        sums = self._sums["returns"].extend(segment.source, rewards, segment.first)
        scale, norm = self._compiled_normalizers(seen.history, sums)
        self._segment_metrics = {
            "learner/policy_lag": np.float32(self._updates) - segment.recorded["version"].mean(),
            "learner/reward_scale": scale,
            "learner/parameter_norm": norm,
        }
        self._last_update["batch/actions"] = segment.action
        rewards = rewards / scale
        if clipped:
            limit = _LARGEST_SCALED_REWARD
            rewards = np.where(whole, rewards, rewards.clip(-limit, limit))
        by_step = segment.action, segment.recorded["policy"], rewards
        ends = segment.terminated, segment.truncated, self._final_values(segment)
        return Rollout(seen, *(array.swapaxes(0, 1) for array in (*by_step, *ends)))

    def _enqueue(self, rows: Any, size: int) -> None:
        """Queues the epochs, each in an order of its own. Rows that fill no minibatch sit out."""
        self._rows, count = rows, len(tf.nest.flatten(rows)[0])
        size = min(size, count)
        for _ in range(self._shared.epochs):
            self._queue.extend(
                self._rng.permutation(count)[: count // size * size].reshape(-1, size)
            )

    def _final_values(self, segment: Segment) -> np.ndarray:
        """`[T, B]`. The time limits go B at a time, so that one compiled shape serves any count."""
        values = np.zeros_like(segment.reward)
        times, rows = np.nonzero(segment.truncated)
        finals = segment.final_observation, segment.final_legal_actions, segment.final_memory
        for start in range(0, len(rows), size := values.shape[1]):
            places = np.minimum(start + np.arange(size), len(rows) - 1)
            chunk = tf.nest.map_structure(lambda x, places=places: x[places], finals)
            values[times[places], rows[places]] = self._compiled_values(*chunk)
        if segment.paused is not None:  # Such a step then has no advantage and no error in value.
            values[segment.paused] /= self._shared.discount or 1
        return values

    def _first_values(self, observation: Tensors, legal: tf.Tensor, memory: Tensors) -> tf.Tensor:
        return self.networks.step(observation, legal, memory)[1].values[:, 0]

    def _update_normalizers(self, history: History, sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        networks = self.networks
        networks.update_normalizers(tf.nest.map_structure(lambda x: x[:, :-1], history), sums)
        norm = tf.linalg.global_norm([v.value for v in networks.trainable_variables])
        return tf.convert_to_tensor(networks.reward_scale()), norm
