"""Seeded building blocks."""

import contextlib
import math
from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import seeding
from muzero_tf.compat import products

_TUNING_SPEED = 5.0  # As a multiple of the rate at which a weight moves.


@contextlib.contextmanager
def precision(mixed: bool) -> Iterator[None]:
    """Layers made inside compute in bfloat16 if `mixed`, else in float32."""
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_bfloat16" if mixed else "float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(previous)


class Dense(keras.layers.Dense):
    """Keras's, with a product that is faster in training."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        """`[..., inputs]` to `[..., units]`."""
        if inputs.shape.rank != 2:
            return super().call(inputs)
        return products.matmul(inputs, self.kernel) + self.bias


def linear(units: int, kernel_size: int, rng: np.random.Generator, name: str) -> keras.Layer:
    """A dense layer if `kernel_size` is 1, else a convolution that keeps the grid's size."""
    initializer = keras.initializers.GlorotUniform(seeding.draw_seed(rng))
    if kernel_size == 1:
        return Dense(units, kernel_initializer=initializer, name=name)
    return keras.layers.Conv2D(
        units, kernel_size, padding="same", kernel_initializer=initializer, name=name
    )


def output(units: int, name: str) -> keras.Layer:
    """A layer of logits that start at zero, so that first predictions are uniform.

    It computes in float32 under mixed precision too.
    """
    return Dense(units, kernel_initializer="zeros", dtype="float32", name=name)


def normalize(x: tf.Tensor) -> tf.Tensor:
    """Layer normalisation over the last axis, with no learned scale or shift."""
    full = tf.cast(x, tf.float32)
    centred = full - tf.reduce_mean(full, axis=-1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), axis=-1, keepdims=True)
    return tf.cast(centred * tf.math.rsqrt(variance + 1e-3), x.dtype)


class ResidualBlock(keras.Layer):
    """normalize(x + W2 relu(W1 x + context)), on vectors or on planes."""

    def __init__(self, units: int, kernel_size: int, rng: np.random.Generator, name: str) -> None:
        super().__init__(name=name)
        self.inner = linear(units, kernel_size, rng, "inner")
        self.outer = linear(units, kernel_size, rng, "outer")

    def call(self, x: tf.Tensor, context: tf.Tensor | None = None) -> tf.Tensor:
        """`x`, `context` and the result have one shape, `[B, ..., units]`."""
        hidden = self.inner(x) if context is None else self.inner(x) + context
        return normalize(x + self.outer(tf.nn.relu(hidden)))


class Neck(keras.Layer):
    """Turns a hidden state, a vector or planes, into the features that heads read.

    Planes are read twice. A few channels are flattened, which keeps where things are. The rest are
    pooled, so that a pattern which is learned in one place is known everywhere.
    """

    _FLATTENED, _POOLED = 4, 28

    def __init__(self, units: int, planar: bool, rng: np.random.Generator, name: str) -> None:
        super().__init__(name=name)
        self.project = linear(self._FLATTENED + self._POOLED, 1, rng, "project") if planar else None
        self.dense = linear(units, 1, rng, "dense")

    def call(self, state: tf.Tensor) -> tf.Tensor:
        """`[B, ...]` to `[B, units]`."""
        if self.project is not None:
            planes = tf.nn.relu(self.project(state))
            located, pooled = tf.split(planes, [self._FLATTENED, self._POOLED], axis=-1)
            flat = tf.reshape(located, [-1, located.shape[1:].num_elements()])
            state = tf.concat([flat, tf.reduce_max(pooled, axis=(1, 2))], axis=-1)
        return tf.nn.relu(self.dense(state))


class TunedScalar(keras.Layer):
    """A positive number within bounds, such as a temperature, that the optimiser tunes."""

    def __init__(self, first: float, lowest: float, highest: float, name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self._first, self._bounds = math.log(first), (math.log(lowest), math.log(highest))
        self.shift = self.add_weight((), "zeros", name="shift")
        self.built = True

    def read(self) -> tf.Tensor:
        """The number, which no gradient flows through."""
        return tf.stop_gradient(tf.exp(tf.clip_by_value(self._log(), *self._bounds)))

    def loss(self, too_high: tf.Tensor) -> tf.Tensor:
        """`[B]` zeros, whose gradient lowers the number where `too_high` is above 0."""
        log, (lowest, highest) = self._log(), self._bounds
        push = tf.where(log > highest, 1.0, tf.where(log < lowest, -1.0, too_high))
        return tf.stop_gradient(push) * (log - tf.stop_gradient(log))

    def _log(self) -> tf.Tensor:
        return self._first + _TUNING_SPEED * self.shift
