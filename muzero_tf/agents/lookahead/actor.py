"""The policy network."""

import keras
import numpy as np
import tensorflow as tf

from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.core.acting.action_head import ActionHead
from muzero_tf.networks import layers
from muzero_tf.networks.torsos import Mlp

TEMPERATURES = 0.003, 1e-6, 0.03  # The first, the lowest and the highest, in levels of Q.


class Actor(keras.Layer):
    """The policy, and the temperatures that hold its entropy where it should be."""

    def __init__(self, config: LookaheadConfig, head: ActionHead, rng: np.random.Generator) -> None:
        super().__init__(name="actor")
        widths = [config.hidden_size] * (not config.has_encoder) + [config.head_size]
        own = config.own_part("actor")
        self.policy = Mlp(widths, head.outputs, _normalized_relu, own, rng, "policy")
        with keras.name_scope(self.name):
            if head.sizes:
                self.choice_temperature = layers.TunedScalar(*TEMPERATURES, "choice_temperature")
            if head.quantities:
                self.amount_temperature = layers.TunedScalar(*TEMPERATURES, "amount_temperature")

    def call(self, state: tf.Tensor) -> tf.Tensor:
        """`[B, features]` to the `[B, outputs]` that an `ActionHead` reads."""
        return self.policy(state)


def _normalized_relu(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.relu(layers.normalize(x))
