"""EfficientZero's consistency loss (Ye et al., 2021): imagined states should match real ones."""

import keras
import tensorflow as tf

from muzero_tf.agents.muzero.loss import Unrolled, by_position, from_step_one, sum_over_unroll
from muzero_tf.agents.muzero.networks import Blueprint
from muzero_tf.core.acting.history import merge_leading_axes
from muzero_tf.networks import layers


class Projector(keras.Layer):
    """The projector and the predictor."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(name="consistency")
        config, _, _, rng = blueprint
        self.neck = layers.Neck(config.head_size, config.planar, rng, "neck")
        self.projector = layers.linear(config.head_size, 1, rng, "projector")
        self.predictor = layers.ResidualBlock(config.head_size, 1, rng, "predictor")

    def project(self, state: tf.Tensor) -> tf.Tensor:
        """`[N, ...]` to `[N, units]`, standardised over N so that it cannot become a constant."""
        projected = tf.cast(self.projector(self.neck(state)), tf.float32)
        return tf.transpose(layers.normalize(tf.transpose(projected)))

    def call(self, state: tf.Tensor) -> tf.Tensor:
        """From an unrolled state, a guess at the real state's projection."""
        return tf.cast(self.predictor(self.project(state)), tf.float32)


def loss(unrolled: Unrolled) -> tf.Tensor:
    """1 - cos(the unrolled state's prediction, the real state's projection)."""
    target, batch = unrolled.target, unrolled.batch
    size, steps = batch.actions.shape[:2]
    seen = merge_leading_axes(tf.nest.map_structure(lambda x: x[:, 1:], batch.observations))
    real = target.heads["consistency"].project(target.training_state(seen, batch.seeds[0] - 2))
    guesses = unrolled.model.heads["consistency"](tf.concat(unrolled.states[1:], 0))
    pair = by_position(guesses, size), tf.stop_gradient(tf.reshape(real, [size, steps, -1]))
    a, b = (tf.nn.l2_normalize(x, -1) for x in pair)
    distances = from_step_one(1 - tf.reduce_sum(a * b, axis=-1))
    return sum_over_unroll(distances * tf.cast(batch.in_episode, tf.float32))
