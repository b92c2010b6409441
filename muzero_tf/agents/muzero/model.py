"""The model that the search plans with: the pseudocode's `Network`."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import keras
import tensorflow as tf

from muzero_tf import ops, search
from muzero_tf.agents.muzero.networks import TURN_SIGNS, Blueprint
from muzero_tf.core.acting.history import History, blank_history
from muzero_tf.networks import layers

MakeNetwork = Callable[[Blueprint], keras.Layer]


class Model(Protocol):
    """All that acting, Reanalyse and export ask of a model. Every tensor is `[B, ...]`."""

    def initial_inference(self, history: History) -> search.Root:
        """The state that follows from what was observed, with its policy and value."""

    def recurrent_inference(self, state: Any, action: tf.Tensor) -> search.Step:
        """The reward and the state that an action leads to, with its policy and value."""


class LearnedModel(keras.Model):
    """h, g and f, and the supports that turn their logits into scalars (appendix F)."""

    def __init__(self, blueprint: Blueprint, networks: Mapping[str, MakeNetwork]) -> None:
        super().__init__(name="muzero")
        self.discount = blueprint.config.discount
        self.value_support, self.reward_support = self.make_supports(blueprint.config)
        with layers.precision(blueprint.config.mixed_precision):
            self.make_networks(blueprint, networks)
        self.built = True

    def make_supports(self, config: Any) -> tuple[Any, Any]:
        """The value's and the reward's: evenly spaced points, after the square-root transform."""
        value = ops.Support(-config.value_support, config.value_support, config.value_bins)
        return value, ops.Support(-config.reward_support, config.reward_support, config.reward_bins)

    def make_networks(self, blueprint: Blueprint, makers: Mapping[str, MakeNetwork]) -> tf.Tensor:
        """Makes each an attribute, and calls it to make its variables. Returns the state used."""
        for name, make in makers.items():
            setattr(self, name, make(blueprint))
        spec = blueprint.spec
        state = self.representation(*blank_history(spec, blueprint.config.history))
        action = tf.zeros((1, *spec.action_shape), spec.action_dtype)
        for name in list(makers)[1:]:
            getattr(self, name)(*(state, action) if name == "dynamics" else (state,))
        return state

    def initial_inference(self, history: History) -> search.Root:
        """s_0 = h(o), then p_0, v_0 = f(s_0)."""
        state = self.representation(*self.preprocess(history))
        return search.Root(state, *self._predict(state))

    def recurrent_inference(self, state: tf.Tensor, action: tf.Tensor) -> search.Step:
        """r_k, s_k = g(s_k-1, a_k), then p_k, v_k = f(s_k)."""
        return self.step_to(self.dynamics(state, action))

    def step_to(self, state: tf.Tensor) -> search.Step:
        """All that the heads say of an imagined state, and of the step that led to it."""
        outcome = self.outcome_logits(state)
        reward = self.reward_support.decode(tf.nn.softmax(outcome["reward"]))
        discount = tf.fill(tf.shape(reward), self.discount)
        if "turn" in outcome:  # The search gets the expectation of the signed discount.
            discount *= tf.reduce_sum(tf.nn.softmax(outcome["turn"]) * TURN_SIGNS, axis=-1)
        return search.Step(state, reward, discount, *self._predict(state))

    def preprocess(self, history: History) -> History:
        """What h is given. The paper gives it the observations as they are."""
        return history

    def reward_scale(self) -> tf.Tensor:
        """The error in a value that gives a priority of 1."""
        return tf.ones(())

    def prediction_logits(self, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The policy's and the value's."""
        return self.prediction(state)

    def outcome_logits(self, state: tf.Tensor) -> dict[str, tf.Tensor]:
        """The reward's and, for two players, the turn's."""
        return self.outcome(state)

    def _predict(self, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        policy_logits, value_logits = self.prediction_logits(state)
        return policy_logits, self.value_support.decode(tf.nn.softmax(value_logits))
