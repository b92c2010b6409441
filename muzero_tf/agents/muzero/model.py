"""The model that the search plans with: the pseudocode's `Network`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import keras
import tensorflow as tf

from muzero_tf import ops, search
from muzero_tf.agents.muzero import networks
from muzero_tf.core.acting.history import History, blank_history
from muzero_tf.core.learning.augmentation import augment
from muzero_tf.core.learning.memory import Memory
from muzero_tf.core.learning.scales import Scales
from muzero_tf.replay.segment import Segment

MakeNetwork = Callable[[networks.Blueprint], keras.Layer]
SearchStep = search.ModelStep | search.StochasticModel


class Model(Protocol):
    """All that a search asks of a model. Every tensor is `[B, ...]`."""

    def initial_inference(self, history: History) -> search.Root:
        """The state that follows from what was observed, with its policy and value."""

    def search_step(self) -> SearchStep:
        """What leads from a state and an action to the next state."""


class Architecture(NamedTuple):
    """What makes each network. Only losses read the `heads`. A true simulator needs no g."""

    representation: MakeNetwork = networks.Representation
    dynamics: MakeNetwork | None = networks.Dynamics
    prediction: MakeNetwork = networks.Prediction
    heads: Mapping[str, MakeNetwork] = {}


class LearnedModel(keras.Model):
    """h, g and f, and the supports that turn their logits into scalars (appendix F)."""

    def __init__(self, blueprint: networks.Blueprint, architecture: Architecture) -> None:
        super().__init__(name="muzero")
        self._config, self._spec = config, spec = blueprint.config, blueprint.spec
        self.discount, self.scales = config.discount, None
        if config.robust_scales or config.normalize_rewards:
            self.scales = Scales(
                spec, blueprint.grid, observations=config.robust_scales, warmup=config.warmup_steps
            )
        self.value_support, self.reward_support = self._supports()
        self.memory = None
        if config.memory:
            self.memory = Memory(config, spec, blueprint.grid, self.standardize, blueprint.rng)
        self.representation = architecture.representation(blueprint)
        if architecture.dynamics:
            self.dynamics = architecture.dynamics(blueprint)
            self.outcome = networks.Outcome(blueprint)
        self.prediction = architecture.prediction(blueprint)
        self.heads = {name: make(blueprint) for name, make in architecture.heads.items()}

        # The first calls make the variables.
        state = self.representation(*blank_history(spec, config))
        self.state_shape = tuple(state.shape[1:])
        if architecture.dynamics:
            self.outcome(self.dynamics(state, tf.zeros((1, *spec.action_shape), spec.action_dtype)))
        for layer in (self.prediction, *(x for x in self.heads.values() if not x.built)):
            layer(state)
        self.built = True

    def initial_inference(self, history: History) -> search.Root:
        """s_0 = h(o), then p_0, v_0 = f(s_0)."""
        state = self.representation(*self.standardize(history))
        return search.Root(state, *self._predict(state))

    def recurrent_inference(self, state: tf.Tensor, action: tf.Tensor) -> search.Step:
        """r_k, s_k = g(s_k-1, a_k), then p_k, v_k = f(s_k)."""
        return self.step_to(self.dynamics(state, action))

    def search_step(self) -> SearchStep:
        return self.recurrent_inference

    def action_value(self, state: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """Q = r + gamma v."""
        step = self.recurrent_inference(state, action)
        return step.reward + step.discount * step.value

    def step_to(self, state: tf.Tensor) -> search.Step:
        """All that the heads say of an imagined state, and of the step that led to it."""
        reward_logits, turn_logits = self.outcome_logits(state)
        reward = self.reward_support.decode(tf.nn.softmax(reward_logits))
        discount = tf.fill(tf.shape(reward), self.discount)
        if turn_logits is not None:  # The search gets the expectation of the signed discount.
            discount *= tf.reduce_sum(tf.nn.softmax(turn_logits) * networks.TURN_SIGNS, axis=-1)
        return search.Step(state, reward, discount, *self._predict(state))

    def prediction_logits(self, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The policy's and the value's."""
        policy, value = self.prediction(state)
        return policy, value + self.value_support.log_prior

    def outcome_logits(self, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | None]:
        """The reward's and, for two players, the turn's."""
        reward, turn = self.outcome(state)
        return reward + self.reward_support.log_prior, turn

    def standardize(self, history: History) -> History:
        """What h is given. The paper gives it the observations as they are."""
        return self.scales.standardize(history) if self.scales else history

    def training_state(self, history: History, seed: tf.Tensor) -> tf.Tensor:
        """h as a loss applies it, with any augmentation of images."""
        amounts = self._config.augment_shift, self._config.augment_intensity
        seen = augment(self._spec.leaves, self.standardize(history), seed, *amounts)
        return self.representation(*seen)

    def reward_unit(self) -> tf.Tensor:
        """The size of a common reward, or more if the largest would not fit on its support."""
        if not (self.scales and self._config.normalize_rewards):
            return tf.ones(())
        unit = self.scales.reward_unit
        return tf.maximum(unit.size, unit.largest[1] / ops.REWARD_POINTS[-1])

    def observe(self, segment: Segment, warn: bool) -> None:
        """Takes new experience into the running statistics."""
        if self.scales:
            self.scales.observe(segment, warn)

    def _supports(self) -> list[Any]:
        """The paper's are evenly spaced after its square-root transform."""
        config = self._config
        if config.normalize_rewards:
            both = ops.VALUE_POINTS, ops.REWARD_POINTS
            return [ops.GeometricSupport(points, self.reward_unit) for points in both]
        sizes = (
            (config.value_support, config.value_bins),
            (config.reward_support, config.reward_bins),
        )
        return [ops.Support(-end, end, bins) for end, bins in sizes]

    def _predict(self, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        policy_logits, value_logits = self.prediction_logits(state)
        return policy_logits, self.value_support.decode(tf.nn.softmax(value_logits))
