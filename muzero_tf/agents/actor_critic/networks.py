"""The policy and value networks, with the normalisers that they need."""

import functools
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import seeding
from muzero_tf.agents.actor_critic.config import ActorCriticConfig
from muzero_tf.core.acting.history import (
    History,
    Tensors,
    blank_history,
    merge_leading_axes,
    network_inputs,
    recall,
)
from muzero_tf.core.learning.scales import Scales
from muzero_tf.envs import features
from muzero_tf.envs.actions import ActionVector
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks import layers, torsos
from muzero_tf.networks.distributions import Categorical, Distribution, Gaussian, over_vectors
from muzero_tf.networks.moments import RunningMoments

_FIRST_STD = 0.25  # As a share of an action's useful range.
_OBSERVATION_LIMIT = 10.0  # Standard deviations.


class Seen(NamedTuple):
    """B sequences of L states.

    Attributes:
        history: `[B, L, ...]`.
        legal_actions: `[B, L, A]`.
        first: `[B, L]` whether the state opens an episode.
        state: `[B, units]` the recurrent state before the sequence. It has no units without LSTM.
    """

    history: History
    legal_actions: tf.Tensor
    first: tf.Tensor
    state: tf.Tensor


class Outputs(NamedTuple):
    """What the networks make of a `Seen`.

    Attributes:
        policy: `[B, L, ...]` masked logits, then means, and then log deviations.
        values: `[B, L, heads]`. The first head is in units of `reward_scale`.
        state: `[B, units]` the recurrent state after the sequence.
    """

    policy: tf.Tensor
    values: tf.Tensor
    state: tf.Tensor


def distribution(spec: EnvSpec, policy: tf.Tensor) -> Distribution:
    """The distribution over actions that `Outputs.policy` stands for."""
    if spec.action_vector is None:
        return Categorical(policy)
    return over_vectors(
        policy, spec.action_vector.sizes, functools.partial(_gaussian, spec.action_vector)
    )


def _gaussian(vector: ActionVector, mean: tf.Tensor, log_std: tf.Tensor) -> Gaussian:
    """It narrows only slowly, so it starts on each entry's useful range."""
    low, high = vector.useful_shares[:, len(vector.sizes) :]
    std = (high - low) * _FIRST_STD * tf.exp(log_std)
    return Gaussian(low + (high - low) * (1 + mean) / 2, std)


class Tower(keras.Layer):
    """A torso, and optionally an LSTM whose state is cleared where an episode begins."""

    def __init__(
        self,
        config: ActorCriticConfig,
        grid: tuple[int, int] | None,
        rng: np.random.Generator,
        name: str,
    ) -> None:
        super().__init__(name=name)
        self.torso = torsos.plain_torso(
            grid, config.hidden_size, "tanh", rng, "torso", config.make_torso
        )
        self.lstm = self.bridge = None
        if config.memory_size:
            self.lstm = keras.layers.LSTMCell(
                config.memory_size,
                kernel_initializer=keras.initializers.GlorotUniform(seeding.draw_seed(rng)),
                recurrent_initializer=keras.initializers.Orthogonal(seed=seeding.draw_seed(rng)),
                name="lstm",
            )
            with keras.name_scope(name):
                self.lstm.build((None, config.hidden_size))
                if config.make_torso:  # Its features may have any size.
                    self.bridge = layers.linear(config.hidden_size, 1, rng, "bridge")

    def call(
        self, inputs: dict[str, tf.Tensor | None], first: tf.Tensor, state: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """`[B * L, ...]` inputs to `[B, L, units]` features, and the state after them."""
        hidden = self.torso(**inputs)
        if self.bridge is not None:
            hidden = self.bridge(hidden)
        hidden = tf.reshape(hidden, [-1, first.shape[1], hidden.shape[1]])
        if (lstm := self.lstm) is None:
            return hidden, state

        def step(carried: tf.Tensor, row: Tensors) -> tf.Tensor:
            x, is_first = row
            kept = tf.where(is_first[:, None], tf.zeros_like(carried), carried)
            return tf.concat(lstm(x, tf.split(kept, 2, axis=1))[1], axis=1)

        if first.shape[1] == 1:  # Acting needs no loop, and LiteRT could not hold this one.
            states = step(state, (hidden[:, 0], first[:, 0]))[None]
        else:
            states = tf.scan(step, (tf.transpose(hidden, [1, 0, 2]), tf.transpose(first)), state)
        return tf.transpose(states[..., : lstm.units], [1, 0, 2]), states[-1]


class ActorCritic(keras.Model):
    """The networks, built and initialised from `rng`."""

    def __init__(self, config: ActorCriticConfig, spec: EnvSpec, rng: np.random.Generator) -> None:
        super().__init__(name="actor_critic")
        grid, vector = spec.grid if config.network == "conv" else None, spec.action_vector
        self._inputs = functools.partial(network_inputs, spec, grid=grid, with_actions=False)
        self._masked = functools.partial(features.masked_policy, spec)
        names = ["shared"] if config.shared_torso else ["actor", "critic"]
        self.state_size = 2 * config.memory_size * len(names)
        policy_size = sum(vector.sizes) + vector.quantities if vector else spec.num_actions
        with layers.precision(config.mixed_precision):
            self.towers = [Tower(config, grid, rng, name) for name in names]
            self.policy = layers.output(policy_size, "policy")
            self.value = layers.output(config.num_values, "value")
        self.log_std = None
        if vector and vector.continuous:
            self.log_std = self.add_weight((vector.quantities,), "zeros", name="log_std")
        # The learner's count of updates, from which it tells how stale a segment's policy was.
        self.version = self.add_weight((), "zeros", trainable=False, name="version")

        blank = blank_history(spec, config)
        self.observations = self.pixels = self.returns = self.scales = None
        if config.robust_scales:
            self.scales = Scales(spec, grid, observations=config.normalize_observations)
        plain = config.normalize_observations and not config.robust_scales
        if plain and grid:
            self.pixels = RunningMoments(tuple(self._newest_planes(blank).shape[1:]), "pixels")
        if plain and (flat := self._inputs(blank)["vector"]) is not None:
            self.observations = RunningMoments(tuple(flat.shape[1:]), "observations")
        if config.normalize_returns:
            self.returns = RunningMoments((), "returns")
        self.infer(blank, tf.ones((1, spec.num_actions), tf.bool), tf.zeros((1, self.state_size)))
        self.built = True

    @property
    def critic_variables(self) -> list[keras.Variable]:
        """Those that only the value depends on."""
        return [v for layer in (*self.towers[1:], self.value) for v in layer.trainable_variables]

    def reward_scale(self) -> tf.Tensor | float:
        """The reward that the first value head counts as 1."""
        return 1.0 if self.returns is None else self.returns.root_mean_square()

    def update_normalizers(self, history: History, discounted_sums: tf.Tensor) -> None:
        """Takes in `[B, L, ...]` states, and the discounted sum of rewards at each step."""
        history = merge_leading_axes(history)
        if self.observations is not None:
            self.observations.update(self._inputs(history)["vector"])
        if self.pixels is not None:
            self.pixels.update(self._newest_planes(history))
        if self.returns is not None:
            self.returns.update(discounted_sums)

    def unroll(self, seen: Seen) -> Outputs:
        """Runs the networks along sequences."""
        history = merge_leading_axes(seen.history)
        history = self.scales.standardize(history) if self.scales else history
        inputs = self._inputs(history, rescale=self._without_background)
        if self.observations is not None:
            inputs["vector"] = self.observations.standardize(inputs["vector"], _OBSERVATION_LIMIT)
        before = tf.split(seen.state, len(self.towers), axis=1)
        results = [t(inputs, seen.first, s) for t, s in zip(self.towers, before, strict=True)]
        hidden, after = zip(*results, strict=True)
        policy = self._masked(self.policy(hidden[0]), seen.legal_actions)
        if self.log_std is not None:
            log_std = tf.zeros_like(policy[..., :1]) + self.log_std
            policy = tf.concat([policy, log_std], axis=-1)
        return Outputs(policy, self.value(hidden[-1]), tf.cast(tf.concat(after, 1), tf.float32))

    def step(
        self, observation: Tensors, legal_actions: tf.Tensor, memory: Tensors
    ) -> tuple[History, Outputs]:
        """Runs them on one state a row. `memory` is the past frames, then the recurrent state."""
        history = recall(observation, memory[:-1])
        return history, self.infer(history, legal_actions, memory[-1])

    def infer(self, history: History, legal_actions: tf.Tensor, state: tf.Tensor) -> Outputs:
        """`unroll` for sequences of one state, without the axis L."""
        history, legal = tf.nest.map_structure(lambda x: x[:, None], (history, legal_actions))
        outputs = self.unroll(Seen(history, legal, tf.zeros_like(legal[..., 0]), state))
        return Outputs(outputs.policy[:, 0], outputs.values[:, 0], outputs.state)

    def _newest_planes(self, history: History) -> tf.Tensor:
        return self._inputs(recall(tuple(x[:, -1] for x in history.frames), ()))["planes"]

    def _without_background(self, planes: tf.Tensor) -> tf.Tensor:
        """A small ball on a bright, constant field otherwise leaves most first filters dead."""
        return planes if self.pixels is None else self.pixels.center(planes, _OBSERVATION_LIMIT)
