"""Encoders of observations. Each takes optional planes and an optional vector."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import seeding
from muzero_tf.networks.custom_layers import CustomTorso
from muzero_tf.networks.grids import halvings
from muzero_tf.networks.layers import ResidualBlock, linear, output


class MlpTorso(keras.Layer):
    """A dense layer, then residual blocks."""

    def __init__(self, units: int, num_blocks: int, rng: np.random.Generator, name: str) -> None:
        super().__init__(name=name)
        self.stem = linear(units, 1, rng, "stem")
        self.blocks = [ResidualBlock(units, 1, rng, f"block_{i}") for i in range(num_blocks)]

    def call(self, *, planes: None, vector: tf.Tensor) -> tf.Tensor:
        """`[B, features]` to `[B, units]`."""
        x = tf.nn.relu(self.stem(vector))
        for block in self.blocks:
            x = block(x)
        return x


class ResidualTorso(keras.Layer):
    """Strided convolutions if the image is large, then residual 3x3 blocks."""

    def __init__(
        self,
        grid: tuple[int, int],
        channels: int,
        num_blocks: int,
        rng: np.random.Generator,
        name: str,
    ) -> None:
        super().__init__(name=name)
        self.downsampling = [
            keras.layers.Conv2D(
                channels,
                3,
                strides=2,
                padding="same",
                activation="relu",
                kernel_initializer=keras.initializers.HeUniform(seeding.draw_seed(rng)),
                name=f"downsampling_{i}",
            )
            for i in range(halvings(grid))
        ]
        self.stem = linear(channels, 3, rng, "stem")
        self.vector_stem = linear(channels, 1, rng, "vector_stem")
        self.blocks = [ResidualBlock(channels, 3, rng, f"block_{i}") for i in range(num_blocks)]

    def build(self, planes_shape: tuple[int, ...]) -> None:
        """Layers build on their first call, and `vector_stem` never does if there is no vector."""

    def call(self, *, planes: tf.Tensor, vector: tf.Tensor | None) -> tf.Tensor:
        """`[B, height, width, C]`, and a vector that every cell sees, to planes of `channels`."""
        for halve in self.downsampling:
            planes = halve(planes)
        x = self.stem(planes)
        if vector is not None:
            x += self.vector_stem(vector)[:, None, None]
        x = tf.nn.relu(x)
        for block in self.blocks:
            x = block(x)
        return x


class PatchConvolution(keras.layers.Conv2D):
    """An unpadded convolution of stride 1, as one matrix product with the image's patches.

    On a small grid it is faster, and its gradient can be part of a compiled loop.
    """

    def convolution_op(self, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        rows, columns, _, channels = kernel.shape
        height, width = inputs.shape[1] - rows + 1, inputs.shape[2] - columns + 1
        shifted = [inputs[:, i : i + height, j : j + width] for i, j in np.ndindex(rows, columns)]
        kernel = tf.reshape(kernel, [-1, channels])
        patches = tf.reshape(tf.concat(shifted, axis=-1), [-1, kernel.shape[0]])
        return tf.reshape(patches @ kernel, [-1, height, width, channels])


class ConvTorso(keras.Layer):
    """A few plain convolutions, flattened into a dense layer. Their shapes follow the image's."""

    # By the image's least side: (channels, kernel size, stride) of each convolution.
    _LAYOUTS = (
        (64, ((32, 8, 4), (64, 4, 2), (64, 3, 1))),  # Mnih et al., 2015.
        (20, ((16, 6, 3), (32, 3, 2))),
        (0, ((16, 3, 1),)),  # Young and Tian, 2019.
    )

    def __init__(
        self, grid: tuple[int, int], units: int, rng: np.random.Generator, name: str
    ) -> None:
        super().__init__(name=name)
        layout = next(layout for side, layout in self._LAYOUTS if min(grid) >= side)
        self.convolutions = [
            (PatchConvolution if len(layout) == 1 else keras.layers.Conv2D)(
                channels,
                [min(kernel_size, side) for side in grid],
                strides=stride,
                activation="relu",
                kernel_initializer=keras.initializers.HeUniform(seeding.draw_seed(rng)),
                name=f"convolution_{i}",
            )
            for i, (channels, kernel_size, stride) in enumerate(layout)
        ]
        self.dense = linear(units, 1, rng, "dense")

    def call(self, *, planes: tf.Tensor, vector: tf.Tensor | None) -> tf.Tensor:
        """`[B, height, width, C]`, and a vector that joins them once flat, to `[B, units]`."""
        for convolve in self.convolutions:
            planes = convolve(planes)
        flat = tf.reshape(planes, [-1, planes.shape[1:].num_elements()])
        return tf.nn.relu(self.dense(flat if vector is None else tf.concat([flat, vector], -1)))


class DenseTorso(keras.Layer):
    """Two plain dense layers."""

    def __init__(self, units: int, activation: str, rng: np.random.Generator, name: str) -> None:
        super().__init__(name=name)
        self.dense = [
            keras.layers.Dense(
                units,
                activation,
                kernel_initializer=keras.initializers.Orthogonal(2**0.5, seeding.draw_seed(rng)),
                name=f"dense_{i}",
            )
            for i in range(2)
        ]

    def call(self, *, planes: None, vector: tf.Tensor) -> tf.Tensor:
        """`[B, features]` to `[B, units]`."""
        return self.dense[1](self.dense[0](vector))


def plain_torso(
    grid: tuple[int, int] | None,
    units: int,
    activation: str,
    rng: np.random.Generator,
    name: str,
    own: Callable[[], Any] | None = None,
) -> keras.Layer:
    """The user's `own`; or a `ConvTorso` if there is a grid; or else a `DenseTorso`."""
    if own:
        return CustomTorso(own, rng, name)
    return ConvTorso(grid, units, rng, name) if grid else DenseTorso(units, activation, rng, name)


class Mlp(keras.Layer):
    """Hidden layers, or the user's `own` in their place, and outputs that start at zero."""

    def __init__(
        self,
        widths: list[int],
        outputs: int,
        activation: Callable[[tf.Tensor], tf.Tensor],
        own: Callable[[], Any] | None,
        rng: np.random.Generator,
        name: str,
    ) -> None:
        super().__init__(name=name)
        self._activation = activation
        self.own = CustomTorso(own, rng, "own") if own else None
        self.hidden = [
            linear(units, 1, rng, f"hidden_{i}") for i, units in enumerate(widths) if not own
        ]
        self.outputs = output(outputs, "outputs")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        """`[N, inputs]` to `[N, outputs]`."""
        return self.outputs(self.features(x))

    def features(self, x: tf.Tensor) -> tf.Tensor:
        """The last hidden layer."""
        if self.own is not None:
            x = self.own(planes=None, vector=x)
        for dense in self.hidden:
            x = self._activation(dense(x))
        return x
