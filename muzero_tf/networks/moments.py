"""Running statistics. They are variables, so they travel and are saved with the weights."""

import keras
import tensorflow as tf


class RunningMoments(keras.Layer):
    """The mean and variance of all rows so far, merged batch by batch (Chan et al., 1979)."""

    def __init__(self, shape: tuple[int, ...], name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self.count = self.add_weight((), "zeros", trainable=False, name="count")
        self.mean = self.add_weight(shape, "zeros", trainable=False, name="mean")
        self.variance = self.add_weight(shape, "ones", trainable=False, name="variance")
        self.built = True

    def update(self, values: tf.Tensor) -> None:
        """Takes in `[..., *shape]` values."""
        rows = tf.reshape(values, [-1, *self.mean.shape])
        mean, variance = tf.nn.moments(rows, axes=[0])
        count = self.count + tf.cast(tf.shape(rows)[0], tf.float32)
        old, shift = self.count / count, mean - self.mean
        self.variance.assign(old * self.variance + (1 - old) * (variance + old * shift * shift))
        self.mean.assign(self.mean + (1 - old) * shift)
        self.count.assign(count)

    def std(self) -> tf.Tensor:
        """The standard deviation, kept above 0."""
        return tf.sqrt(self.variance + 1e-8)

    def root_mean_square(self) -> tf.Tensor:
        """The typical size of a value, kept above 0."""
        return tf.sqrt(self.variance + self.mean * self.mean + 1e-8)

    def center(self, values: tf.Tensor, limit: float) -> tf.Tensor:
        """As `standardize`, with one deviation for all entries, which keeps their proportions."""
        std = tf.sqrt(tf.reduce_mean(self.variance) + 1e-8)
        return tf.clip_by_value((values - self.mean) / std, -limit, limit)

    def standardize(self, values: tf.Tensor, limit: float) -> tf.Tensor:
        """(values - mean) / std, clipped to ± `limit`."""
        return tf.clip_by_value((values - self.mean) / self.std(), -limit, limit)
