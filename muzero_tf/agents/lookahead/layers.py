"""The layers that the critic, the actor and the world model share."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from muzero_tf.networks import layers
from muzero_tf.networks.custom_layers import CustomTorso
from muzero_tf.ops import portable

MakeLayer = Callable[[], Any]

_LARGEST_OUTPUT = 30.0  # It keeps sinh finite.
_TUNING_SPEED = 5.0  # As a multiple of the rate at which a weight moves.


class Mlp(keras.Layer):
    """Hidden layers, or the user's `own` in their place, and outputs that start at zero."""

    def __init__(
        self,
        widths: list[int],
        outputs: int,
        activation: Callable[[tf.Tensor], tf.Tensor],
        own: MakeLayer | None,
        rng: np.random.Generator,
        name: str,
    ) -> None:
        super().__init__(name=name)
        self._activation = activation
        self.own = CustomTorso(own, rng, "own") if own else None
        self.hidden = [
            layers.linear(units, 1, rng, f"hidden_{i}") for i, units in enumerate(widths) if not own
        ]
        self.outputs = layers.output(outputs, "outputs")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        """`[N, inputs]` to `[N, outputs]`."""
        if self.own is not None:
            x = self.own(planes=None, vector=x)
        for dense in self.hidden:
            x = self._activation(dense(x))
        return self.outputs(x)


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


def repeated(x: tf.Tensor, count: int) -> tf.Tensor:
    """`[B, ...]` to `[B * count, ...]`, with the copies of a row side by side."""
    shape = x.shape[1:].as_list()
    rows = tf.reshape(x, [-1, 1, math.prod(shape)])
    return tf.reshape(tf.tile(rows, [1, count, 1]), [-1, *shape])
