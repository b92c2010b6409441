"""Holds a user's layers to what runs need: seeded weights, under names that never change."""

import contextlib
import random
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import seeding
from muzero_tf.compat.keras_paths import number_paths
from muzero_tf.errors import UserError


@contextlib.contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Inside, initialisers that were given no seed take one from `rng`."""
    state = random.getstate()  # Keras draws such seeds from Python's generator.
    random.seed(seeding.draw_seed(rng))
    try:
        yield
    finally:
        random.setstate(state)


class CustomTorso(keras.Layer):
    """The layer that `--torso` makes, behind the interface of the built-in torsos."""

    def __init__(
        self, make: Callable[[], Any], rng: np.random.Generator, name: str, flatten: bool = True
    ) -> None:
        super().__init__(name=name)
        self._rng, self._flatten = rng, flatten
        if isinstance(make, keras.Layer):
            raise UserError(
                "--torso must be a layer's class, or a function that makes a new layer: several "
                "copies are needed."
            )
        with seeded(rng):
            try:
                self.layer = make()
            except TypeError as error:
                if error.__traceback__.tb_next:  # type: ignore[union-attr]
                    raise
                raise UserError(f"--torso is called without arguments: {error}.") from None
        if not isinstance(self.layer, keras.Layer):
            raise UserError(f"--torso must make a Keras layer or model, not {self.layer!r}.")
        self._named = False

    def build(self, *_: Any, **__: Any) -> None:
        """The layer builds on its first call."""

    def call(self, *, planes: tf.Tensor | None, vector: tf.Tensor | None) -> tf.Tensor:
        """`[B, features]`, from whichever input there is, or from a dict of both."""
        inputs = planes if vector is None else vector
        if planes is not None and vector is not None:
            inputs = {"planes": planes, "vector": vector}
        with contextlib.nullcontext() if self._named else seeded(self._rng):
            features = self.layer(inputs)
        if not tf.is_tensor(features) or features.shape.rank < 2:
            raise UserError("--torso must return one tensor, `[batch, features]`.")
        if not self._named:
            self._named = True
            number_paths(self.layer.weights, self.path)
        flat = tf.reshape(features, [-1, features.shape[1:].num_elements()])
        return flat if self._flatten else features
