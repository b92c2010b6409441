"""Moves Keras variables to and from named NumPy arrays."""

from collections.abc import Iterable, Mapping

import keras
import numpy as np
import tensorflow as tf

from muzero_tf.compat.tracing import Compiled

Weights = Mapping[str, np.ndarray]


class VariableSet:
    """A flat list of variables, read or written in one call.

    A flat list is the form that cannot silently miss a layer, as `tf.train.Checkpoint` does with
    Keras 3 layers that are kept in a list.
    """

    def __init__(self, variables: Iterable[keras.Variable]) -> None:
        variables = list(variables)
        self._variables = {variable.path: variable.value for variable in variables}
        if len(self._variables) != len(variables):
            raise ValueError(f"Variables must have distinct paths: {[v.path for v in variables]}")
        self._dtypes = {path: v.dtype.as_numpy_dtype for path, v in self._variables.items()}
        self._read_all = Compiled(self._values, jit_compile=False)
        self._assign_all = Compiled(self._assign, jit_compile=False)

    def read(self) -> Weights:
        """Copies the values out."""
        return dict(zip(self._variables, map(np.asarray, self._read_all()), strict=True))

    def write(self, weights: Weights) -> None:
        """Copies the values in. There must be exactly one for each variable."""
        if weights.keys() != self._variables.keys():
            different = sorted(weights.keys() ^ self._variables.keys())
            raise ValueError(f"The weights do not fit the network: {different}")
        self._assign_all(*(np.asarray(weights[path], x) for path, x in self._dtypes.items()))

    def _values(self) -> list[tf.Tensor]:
        return [tf.convert_to_tensor(variable) for variable in self._variables.values()]

    def _assign(self, *values: tf.Tensor) -> None:
        for variable, value in zip(self._variables.values(), values, strict=True):
            variable.assign(value)
