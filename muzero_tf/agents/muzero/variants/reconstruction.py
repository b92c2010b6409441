"""A loss on reading each observation back from its hidden state, which teaches a game's rules."""

import functools

import keras
import tensorflow as tf

from muzero_tf.agents.muzero.loss import Unrolled, by_position, sum_over_unroll
from muzero_tf.agents.muzero.networks import Blueprint
from muzero_tf.envs import features
from muzero_tf.networks import layers


class Decoder(keras.Layer):
    """A linear read-out of the observation from a hidden state."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(name="reconstruction")
        config, spec = blueprint.config, blueprint.spec
        grid = spec.grid if config.planar else None
        self._encode = functools.partial(features.as_inputs, spec.leaves, grid=grid)
        blank = [tf.zeros((1, *leaf.shape), leaf.dtype) for leaf in spec.leaves]
        self.read_out = layers.output(self.target(blank).shape[-1], "read_out")

    def call(self, state: tf.Tensor) -> tf.Tensor:
        """A guess at `target`."""
        return self.read_out(state)

    def target(self, observation: list[tf.Tensor]) -> tf.Tensor:
        """`[B, ...]` leaves as one tensor, laid out as the hidden state is."""
        planes, vectors = self._encode(observation)
        if planes:  # Every cell must know what the vectors say, such as whose turn it is.
            vectors = [x[:, None, None] * tf.ones_like(planes[0][..., :1]) for x in vectors]
        return tf.concat(planes + vectors, axis=-1)


def loss(unrolled: Unrolled) -> tf.Tensor:
    """The squared error, summed over the observation's entries."""
    decoder, batch = unrolled.model.heads["reconstruction"], unrolled.batch
    frames = unrolled.model.standardize(batch.observations).frames
    seen = [tf.concat(tf.unstack(leaf[:, :, -1], axis=1), 0) for leaf in frames]
    squares = tf.square(decoder(tf.concat(unrolled.states, 0)) - decoder.target(seen))
    errors = tf.reduce_sum(squares, axis=range(1, squares.shape.rank))
    errors = by_position(errors[:, None], batch.actions.shape[0])[..., 0]
    return sum_over_unroll(errors * tf.cast(batch.in_episode, tf.float32))
