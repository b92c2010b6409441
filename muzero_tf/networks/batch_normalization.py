"""Batch normalisation whose caller says which statistics count."""

import enum

import keras
import tensorflow as tf

from muzero_tf.compat import products

_MOMENTUM = 0.9


class Statistics(enum.Enum):
    """What batch normalisation goes by."""

    RUNNING = enum.auto()  # The averages of past batches, so no row affects another.
    BATCH = enum.auto()
    TRACKED_BATCH = enum.auto()  # The batch's own, which also go into those averages.


class BatchNormalization(keras.Layer):
    """Keras's own would not update its averages inside one replica's compiled step."""

    def __init__(self, units: int, name: str) -> None:
        super().__init__(name=name)
        self.scale = self.add_weight((units,), "ones", name="scale")
        self.shift = self.add_weight((units,), "zeros", name="shift")
        shared = dict(trainable=False, aggregation="mean", synchronization="on_read")
        self.running_mean = keras.Variable("zeros", (units,), name=f"{name}_mean", **shared)
        self.running_variance = keras.Variable("ones", (units,), name=f"{name}_variance", **shared)
        self.built = True

    def call(self, x: tf.Tensor, *, statistics: Statistics) -> tf.Tensor:
        """`[N, units]`."""
        mean, variance = self.running_mean, self.running_variance
        if statistics is not Statistics.RUNNING:
            mean = tf.reduce_mean(x, axis=0)
            variance = tf.reduce_mean(tf.square(x - mean), axis=0)
        if statistics is Statistics.TRACKED_BATCH:
            for average, new in ((self.running_mean, mean), (self.running_variance, variance)):
                average.assign(_MOMENTUM * average + (1 - _MOMENTUM) * new)
        return products.scaled(x - mean, tf.math.rsqrt(variance + 1e-5) * self.scale) + self.shift
