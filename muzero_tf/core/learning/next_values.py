"""Reads a network's outputs as a distribution over one leaf's next values.

A number's change is a Gaussian, as in PETS (Chua et al., 2018), and a category is a categorical.
"""

import math
import statistics
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from muzero_tf.core.learning.scales import LeafScale
from muzero_tf.envs.spaces import Leaf
from muzero_tf.networks.distributions import Categorical

_LARGEST_ERROR = 30.0  # In an entry's usual changes.
_LEAST_LOG_SPREAD, _LOG_SPREAD_RANGE = -4.5, 6.0


class Luck(NamedTuple):
    """What chance does to each entry of an observation. Both are the same draws, `[N, entries]`."""

    uniform: tf.Tensor
    normal: tf.Tensor


def stratified_luck(rng: np.random.Generator, steps: int, draws: int, entries: int) -> Luck:
    """`[steps, draws, entries]`. Each entry's draws are evenly spaced quantiles, in any order."""
    quantiles = (np.arange(draws) + 0.5) / draws
    normal = np.array([statistics.NormalDist().inv_cdf(x) for x in quantiles])
    order = rng.random((steps, draws, entries)).argsort(axis=1)
    return Luck(np.float32(quantiles[order]), np.float32(normal[order]))


class Numbers(keras.Layer):
    """The prediction of a leaf of numbers: each entry's change, and the spread of that.

    An entry stays within the range that it has had, and stays whole if it has always been.
    """

    def __init__(self, leaf: Leaf, name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self._shape, self.entries = leaf.shape, math.prod(leaf.shape)
        self.outputs = 2 * self.entries
        with keras.name_scope(self.name):
            self.change = LeafScale(Leaf((), (self.entries,), "float32"), False, "change")
        self.low, self.high, self.whole = (
            self.add_weight((self.entries,), first, trainable=False, name=each)
            for each, first in (("low", "zeros"), ("high", "zeros"), ("whole", "ones"))
        )
        self.built = True

    def observe(self, values: tf.Tensor, continued: tf.Tensor) -> None:
        """Takes in `[T + 1, B, ...]` readings, and `[T, B]` whether each step led to the next."""
        x = tf.reshape(tf.cast(values, tf.float32), [*values.shape[:2], self.entries])
        is_first = self.change.statistics["count"] == 0
        low, high = tf.reduce_min(x, (0, 1)), tf.reduce_max(x, (0, 1))
        self.low.assign(tf.where(is_first, low, tf.minimum(self.low, low)))
        self.high.assign(tf.where(is_first, high, tf.maximum(self.high, high)))
        self.whole.assign(tf.where(tf.reduce_all(x == tf.round(x), (0, 1)), self.whole, 0.0))
        self.change.update(tf.where(continued[..., None], x[1:] - x[:-1], 0.0))

    def sample(self, outputs: tf.Tensor, now: tf.Tensor, luck: Luck) -> tf.Tensor:
        """`[N, *shape]` next values."""
        x = tf.minimum(tf.maximum(self.reach(outputs, now, luck), self.low), self.high)
        return tf.reshape(x, [-1, *self._shape])

    def reach(self, outputs: tf.Tensor, now: tf.Tensor, luck: Luck) -> tf.Tensor:
        """`[N, entries]` the same, which may here pass the range that they have had."""
        mean, raw_spread = tf.split(outputs, 2, axis=1)
        x = self._flat(now) + self._unit() * (mean + tf.exp(_log_spread(raw_spread)) * luck.normal)
        return tf.where(self.whole > 0.5, tf.round(x), x)

    def seen_range(self) -> tuple[tf.Tensor, ...]:
        """`[entries]` each: the lowest and the highest so far, and whether all were whole."""
        return self.low.value, self.high.value, self.whole > 0.5

    def loss(self, outputs: tf.Tensor, now: tf.Tensor, following: tf.Tensor) -> tf.Tensor:
        """`[N]`, summed over entries."""
        mean, raw_spread = tf.split(outputs, 2, axis=1)
        change = tf.math.divide_no_nan(self._flat(following) - self._flat(now), self._unit())
        change = tf.clip_by_value(change, -_LARGEST_ERROR, _LARGEST_ERROR)
        return tf.reduce_sum(gaussian_loss(mean - change, raw_spread), axis=1)

    def _unit(self) -> tf.Tensor:
        """`[entries]` the root of the mean squared change."""
        s = self.change.statistics
        return tf.sqrt(s["variance"] + tf.square(s["origin"] + s["mean"]))

    def _flat(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.cast(values, tf.float32), [-1, self.entries])


class Categories(keras.Layer):
    """The prediction of a leaf of categories: logits, and one more for each entry's staying put."""

    def __init__(self, leaf: Leaf, name: str) -> None:
        super().__init__(name=name)
        self._shape, self._sizes, self.entries = leaf.shape, leaf.sizes, len(leaf.sizes)
        self.outputs = sum(leaf.sizes) + self.entries
        self.built = True

    def observe(self, values: tf.Tensor, continued: tf.Tensor) -> None:
        """The space says all that there is to know."""

    def sample(self, outputs: tf.Tensor, now: tf.Tensor, luck: Luck) -> tf.Tensor:
        """`[N, *shape]` next categories."""
        drawn = self._distribution(outputs, now).quantile(luck.uniform)
        return tf.reshape(drawn, [-1, *self._shape])

    def reach(self, outputs: tf.Tensor, now: tf.Tensor, luck: Luck) -> tf.Tensor:
        """`[N, entries]` the same, as floats."""
        return tf.cast(self._distribution(outputs, now).quantile(luck.uniform), tf.float32)

    def seen_range(self) -> tuple[tf.Tensor, ...]:
        """As that of `Numbers`."""
        return (
            tf.zeros(self.entries),
            np.array(self._sizes, "f") - 1,
            tf.ones(self.entries, tf.bool),
        )

    def loss(self, outputs: tf.Tensor, now: tf.Tensor, following: tf.Tensor) -> tf.Tensor:
        """`[N]` cross-entropies, summed over entries."""
        return -self._distribution(outputs, now).log_prob(tf.reshape(following, [-1, self.entries]))

    def _distribution(self, outputs: tf.Tensor, now: tf.Tensor) -> Categorical:
        owners = np.repeat(np.arange(self.entries), self._sizes)
        values = np.concatenate([np.arange(size, dtype=np.int32) for size in self._sizes])
        is_now = tf.gather(tf.reshape(now, [-1, self.entries]), owners, axis=1) == values
        logits, staying = tf.split(outputs, [len(owners), self.entries], axis=1)
        staying = tf.gather(staying, owners, axis=1) * tf.cast(is_now, tf.float32)
        return Categorical(logits + staying, self._sizes)


def _log_spread(raw: tf.Tensor) -> tf.Tensor:
    return _LEAST_LOG_SPREAD + _LOG_SPREAD_RANGE * tf.sigmoid(raw + 1)


def gaussian_loss(error: tf.Tensor, raw_spread: tf.Tensor) -> tf.Tensor:
    """The negative log likelihood, weighted by the spread (Seitzer et al., 2022).

    Without that weight, an entry that is hard to predict would be written off as noise.
    """
    log_spread = _log_spread(raw_spread)
    spread = tf.exp(log_spread)
    return tf.stop_gradient(spread) * (tf.square(error / spread) / 2 + log_spread)
