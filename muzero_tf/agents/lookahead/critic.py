"""Two estimates of Q, after CrossQ (Bhatt et al., 2024) and XQC (Palenicek et al., 2025).

Batch normalisation sees a batch's present and next pairs together, and each unit's weights are kept
at length 1, so that a step changes a trained network as much as it does a new one.
"""

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import seeding
from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.compat.products import matmul
from muzero_tf.networks import layers
from muzero_tf.networks.batch_normalization import BatchNormalization, Statistics
from muzero_tf.networks.custom_layers import CustomTorso

_ESTIMATES = 2


class QNetwork(keras.Layer):
    """One estimate: two normalised layers, or the user's own, and outputs that start at zero."""

    def __init__(
        self, config: LookaheadConfig, inputs: int, rng: np.random.Generator, name: str
    ) -> None:
        super().__init__(name=name)
        own, sizes = config.own_part("critic"), (inputs, config.hidden_size, config.head_size)
        self.own = CustomTorso(own, rng, "own") if own else None
        self.kernels, self.biases, self.norms = [], [], []
        for i, shape in enumerate(() if own else (sizes[:2], sizes[1:])):
            first = keras.initializers.RandomNormal(0, shape[0] ** -0.5, seeding.draw_seed(rng))
            self.kernels.append(self.add_weight(shape, first, name=f"hidden_{i}_kernel"))
            if config.normalization == "layer":
                self.biases.append(self.add_weight(shape[1:], "zeros", name=f"hidden_{i}_bias"))
            else:
                with keras.name_scope(self.name):
                    self.norms.append(BatchNormalization(shape[1], f"norm_{i}"))
        self.outputs = layers.output(config.value_points, "outputs")

    def call(
        self, state: tf.Tensor, actions: tf.Tensor, *, statistics: Statistics, kept: slice
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes `[B, features]` and `[B, C, encoded]`. Gives `[B C, bins]` and a hidden layer.

        Only the `kept` rows are given. The others are there for the batch's statistics.
        """
        count, flat = actions.shape[1], tf.reshape(actions, [-1, actions.shape[2]])
        if self.own is not None:
            states = tf.reshape(tf.tile(state, [1, count]), [-1, state.shape[1]])
            hidden = self.own(planes=None, vector=tf.concat([states, flat], axis=1))[kept]
            return self.outputs(hidden), hidden
        first, second = self.kernels
        if count == 1:
            x = matmul(tf.concat([state, flat], axis=1), first)
        else:  # The state's share is the same for all its actions.
            of_state, of_action = tf.split(first, [state.shape[1], flat.shape[1]])
            x = tf.reshape(flat @ of_action, [-1, count, first.shape[1]])
            x = tf.reshape(x + matmul(state, of_state)[:, None], [-1, first.shape[1]])
        hidden = self._activated(0, x, statistics)
        last = self._activated(1, matmul(hidden, second), statistics)
        return self.outputs(last[kept]), hidden[kept]

    def normalize_weights(self) -> None:
        """After an update. It changes nothing that batch normalisation lets through."""
        for kernel in self.kernels if self.norms else ():
            kernel.assign(tf.math.l2_normalize(kernel, axis=0))

    def _activated(self, layer: int, x: tf.Tensor, statistics: Statistics) -> tf.Tensor:
        if self.norms:
            return tf.nn.relu(self.norms[layer](x, statistics=statistics))
        return tf.nn.relu(layers.normalize(x + self.biases[layer]))


class Critic(keras.Layer):
    """Both estimates. `inputs` counts the features of a state and of an action."""

    def __init__(self, config: LookaheadConfig, inputs: int, rng: np.random.Generator) -> None:
        super().__init__(name="critic")
        with keras.name_scope(self.name):
            self.estimates = [QNetwork(config, inputs, rng, f"q_{i}") for i in range(_ESTIMATES)]

    def call(
        self,
        state: tf.Tensor,
        actions: tf.Tensor,
        *,
        statistics: Statistics = Statistics.RUNNING,
        kept: slice = slice(None),
    ) -> tuple[list[tf.Tensor], tf.Tensor]:
        """As `QNetwork`, with the outputs of each estimate, and the first one's hidden layer."""
        results = [q(state, actions, statistics=statistics, kept=kept) for q in self.estimates]
        return [outputs for outputs, _ in results], results[0][1]

    def normalize_weights(self) -> None:
        """After an update."""
        for q in self.estimates:
            q.normalize_weights()
