"""Scalars as distributions over a support (MuZero, appendix F)."""

import dataclasses
from collections.abc import Callable

import numpy as np
import tensorflow as tf

# Of a `GeometricSupport`, in units: evenly spaced near 0, and further out a constant factor apart.
REWARD_POINTS = (0.5 * np.sinh(0.5 * np.arange(-16, 17))).astype(np.float32)  # Up to 745.
VALUE_POINTS = (0.5 * np.sinh(0.25 * np.arange(-42, 43))).astype(np.float32)  # Up to 9,079.


def signed_hyperbolic(x: tf.Tensor, eps: float = 1e-3) -> tf.Tensor:
    """h(x) = sign(x) (sqrt(|x| + 1) - 1) + eps x."""
    # The same quantity, written without a difference of nearly equal numbers.
    return x / (tf.sqrt(tf.abs(x) + 1) + 1) + eps * x


def signed_parabolic(y: tf.Tensor, eps: float = 1e-3) -> tf.Tensor:
    """The inverse of h, in a form that keeps its precision near zero in float32.

    With u = sqrt(|x| + 1) - 1, |y| = eps u^2 + (1 + 2 eps) u, and |x| = u (u + 2).
    """
    b = 1 + 2 * eps
    u = 2 * tf.abs(y) / (b + tf.sqrt(b * b + 4 * eps * tf.abs(y)))
    return tf.sign(y) * u * (u + 2)


def to_two_hot(x: tf.Tensor, min_value: float, max_value: float, num_bins: int) -> tf.Tensor:
    """Shares each clipped scalar between its two nearest points: `[...]` to `[..., num_bins]`."""
    spacing = (max_value - min_value) / (num_bins - 1)
    position = (tf.clip_by_value(x, min_value, max_value) - min_value) / spacing
    bins = tf.range(num_bins, dtype=position.dtype)
    return tf.maximum(1 - tf.abs(position[..., None] - bins), 0)


def from_two_hot(probs: tf.Tensor, min_value: float, max_value: float) -> tf.Tensor:
    """The mean of a distribution over evenly spaced points: `[..., num_bins]` to `[...]`."""
    num_bins = probs.shape[-1]
    spacing = (max_value - min_value) / (num_bins - 1)
    points = tf.constant([min_value + i * spacing for i in range(num_bins)], probs.dtype)
    return tf.reduce_sum(probs * points, axis=-1)


@dataclasses.dataclass(frozen=True)
class Support:
    """`num_bins` evenly spaced points from `min_value` to `max_value`, in the units of h."""

    min_value: float
    max_value: float
    num_bins: int
    log_prior = 0.0  # What to add to a head's logits.

    def __post_init__(self) -> None:
        if self.num_bins < 2 or self.min_value >= self.max_value:
            raise ValueError(f"A support needs 2 or more bins and min_value < max_value: {self}")

    def encode(self, x: tf.Tensor) -> tf.Tensor:
        """Scalars `[...]` to target probabilities `[..., num_bins]`."""
        return to_two_hot(signed_hyperbolic(x), self.min_value, self.max_value, self.num_bins)

    def decode(self, probs: tf.Tensor) -> tf.Tensor:
        """Probabilities `[..., num_bins]` to scalars `[...]`."""
        return signed_parabolic(from_two_hot(probs, self.min_value, self.max_value))


class GeometricSupport:
    """Points that span many orders of magnitude, in a `unit` that is read when it is used.

    A target is shared between its neighbours in proportion to its distance from each, without a
    transform. So the decoded mean of random returns is their expectation, and no gamble is
    undervalued.

    Attributes:
        num_bins: how many points there are.
        log_prior: `[num_bins]`, to add to a head's logits. It starts a point at x with a weight of
            1 / (1 + |x|)^2, so that the far ones cannot sway the mean until targets reach them.
    """

    def __init__(self, points: np.ndarray, unit: Callable[[], tf.Tensor]) -> None:
        self._points, self._unit = points, unit
        self.num_bins, self.log_prior = len(points), -2 * np.log1p(np.abs(points))

    def encode(self, x: tf.Tensor) -> tf.Tensor:
        """Scalars `[...]` to target probabilities `[..., num_bins]`."""
        points, gaps = self._points, np.diff(self._points)
        x = tf.clip_by_value(x / self._unit(), points[0], points[-1])[..., None]
        rising = (x - points) / np.append(gaps[0], gaps)
        falling = (points - x) / np.append(gaps, gaps[-1])
        return tf.maximum(1 + tf.minimum(rising, falling), 0)

    def decode(self, probs: tf.Tensor) -> tf.Tensor:
        """Probabilities `[..., num_bins]` to scalars `[...]`."""
        return tf.reduce_sum(probs * self._points, axis=-1) * self._unit()
