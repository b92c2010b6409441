"""From an observation and its history to the features that the actor and the critic read."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.core.acting.history import History, network_inputs
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks import layers, torsos
from muzero_tf.networks.custom_layers import CustomTorso


class Encoder(keras.Layer):
    """The user's torso or convolutions, then residual blocks. With neither, it only flattens."""

    def __init__(self, config: LookaheadConfig, spec: EnvSpec, rng: np.random.Generator) -> None:
        super().__init__(name="encoder")
        grid = None if config.network == "mlp" else spec.grid
        self._inputs = lambda history: network_inputs(spec, history, grid, with_actions=True)
        self.torso = self.blocks = None
        with layers.precision(config.mixed_precision):
            if config.make_torso:
                self.torso = CustomTorso(config.make_torso, rng, "own_torso")
            elif grid and config.network == "conv":
                self.torso = torsos.ConvTorso(grid, config.hidden_size, rng, "convolutions")
            size = config.hidden_size, config.num_blocks, rng, "blocks"
            if grid and self.torso is None:
                self.torso = torsos.ResidualTorso(grid, *size)
            elif config.num_blocks:
                self.blocks = torsos.MlpTorso(*size)

    def call(self, frames: tuple[tf.Tensor, ...], actions: tf.Tensor, belief: Any) -> tf.Tensor:
        """The fields of a standardised `History` to `[B, features]`."""
        inputs = self._inputs(History(frames, actions, belief))
        x: tf.Tensor = inputs["vector"] if self.torso is None else self.torso(**inputs)
        x = tf.reshape(x, [-1, x.shape[1:].num_elements()])
        return tf.cast(x if self.blocks is None else self.blocks(planes=None, vector=x), tf.float32)


class SelfPrediction(keras.Layer):
    """From a state with an action chosen, the next features and the reward.

    Only training uses the features. Predicting them shapes an encoder before rewards can
    (Schwarzer et al., 2021).
    """

    def __init__(self, features: int, rng: np.random.Generator) -> None:
        super().__init__(name="self_prediction")
        self.change = layers.linear(features, 1, rng, "change")
        self.outcome = layers.output(2, "outcome")

    def call(self, features: tf.Tensor, hidden: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """`[B, features]` next features, `[B]` outputs for the reward, and logits of the end."""
        following = layers.normalize(features + self.change(hidden))
        return following, *tf.unstack(self.outcome(hidden), axis=1)
