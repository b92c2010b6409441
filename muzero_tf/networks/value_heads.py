"""How the critic's outputs stand for a value, and how they learn one.

Values are counted in a unit that is about the sum of the rewards within the discount's horizon. A
*level* is asinh of such a value, so a gap between two levels is a share of the values' size.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import tensorflow as tf

from muzero_tf.ops import portable

_LARGEST_ERROR = 30.0
_LARGEST_OUTPUT = 30.0  # It keeps sinh finite.
MEAN_GAIN = 0.1  # It keeps the optimiser's jitter small beside the gaps between actions.
_HIGHEST_LEVEL = 4.0


def expanded(outputs: tf.Tensor) -> tf.Tensor:
    """sinh, by which one output spans any size of reward or value."""
    return portable.sinh(tf.clip_by_value(outputs, -_LARGEST_OUTPUT, _LARGEST_OUTPUT))


def relative_error(outputs: tf.Tensor, targets: tf.Tensor, limit: float) -> tf.Tensor:
    """`expanded(outputs) - targets`, as a share of the prediction's size, within ± `limit`.

    Its gradient to `outputs` is 1. An error's weight does not depend on the target, so half its
    square is least at the targets' mean. A squared error against asinh of the targets would
    undervalue every gamble. A rare, large target that keeps coming raises the prediction, and so
    the limit, until it counts in full. A single one never does.
    """
    predicted = expanded(outputs)
    errors = tf.clip_by_value(
        (predicted - targets) * tf.math.rsqrt(1 + predicted**2), -limit, limit
    )
    return outputs - tf.stop_gradient(outputs) + tf.stop_gradient(errors)


class ValueHead(Protocol):
    """`outputs` are `[N, bins]`, and all else is `[N]`."""

    def level(self, outputs: tf.Tensor) -> tf.Tensor:
        """That of the mean."""

    def target(
        self, reward: tf.Tensor, discount: tf.Tensor, later: Sequence[tf.Tensor], lowest: bool
    ) -> tf.Tensor:
        """From each estimate's outputs at the later state: the `lowest` of them, or their mean."""

    def loss(
        self, outputs: tf.Tensor, target: tf.Tensor, error_size: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The loss, and the error in levels. `error_size` is the usual one."""


class Mean:
    """One output, whose error is divided by the usual one so that its gradient stays steady."""

    def level(self, outputs: tf.Tensor) -> tf.Tensor:
        return MEAN_GAIN * outputs[:, 0]

    def target(
        self, reward: tf.Tensor, discount: tf.Tensor, later: Sequence[tf.Tensor], lowest: bool
    ) -> tf.Tensor:
        reduce = tf.reduce_min if lowest else tf.reduce_mean
        return reward + discount * expanded(reduce([self.level(x) for x in later], axis=0))

    def loss(
        self, outputs: tf.Tensor, target: tf.Tensor, error_size: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        error = relative_error(self.level(outputs), target, _LARGEST_ERROR)
        return tf.square(error) / (2 * error_size), error


class Distribution:
    """The return's distribution (Bellemare et al., 2017), over points at evenly spaced levels.

    A target is shared between its two nearest points in a way that keeps its mean.
    """

    def __init__(self, bins: int) -> None:
        self._points = np.sinh(np.linspace(-_HIGHEST_LEVEL, _HIGHEST_LEVEL, bins, dtype=np.float32))

    def level(self, outputs: tf.Tensor) -> tf.Tensor:
        return portable.asinh(self._mean(tf.nn.softmax(outputs)))

    def target(
        self, reward: tf.Tensor, discount: tf.Tensor, later: Sequence[tf.Tensor], lowest: bool
    ) -> tf.Tensor:
        points, (first, second) = self._points, map(tf.nn.softmax, later)
        odds = (first + second) / 2
        if lowest:
            odds = tf.where((self._mean(first) < self._mean(second))[:, None], first, second)
        size, bins = odds.shape
        moved = tf.clip_by_value(
            reward[:, None] + discount[:, None] * points, points[0], points[-1]
        )
        level = tf.sign(moved) * tf.math.log(tf.abs(moved) + tf.sqrt(moved * moved + 1))
        place = (level / _HIGHEST_LEVEL + 1) * (bins - 1) / 2
        below = tf.clip_by_value(tf.cast(place, tf.int32), 0, bins - 2)
        share = (moved - tf.gather(points, below)) / tf.gather(np.diff(points), below)
        below += bins * tf.range(size)[:, None]
        lower, upper = (
            tf.reshape(tf.math.unsorted_segment_sum(odds * x, below, size * bins), [size, bins])
            for x in (1 - share, share)
        )
        return lower + tf.pad(upper[:, :-1], [[0, 0], [1, 0]])

    def loss(
        self, outputs: tf.Tensor, target: tf.Tensor, error_size: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        error = relative_error(self.level(outputs), self._mean(target), _LARGEST_ERROR)
        return -tf.reduce_sum(target * tf.nn.log_softmax(outputs), axis=1), error

    def _mean(self, odds: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(odds * self._points, axis=1)
