"""Functions that LiteRT or ONNX lack. Inside `simple_forms` they are made of plainer operations."""

import contextlib
import contextvars
import math
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

_SIMPLE = contextvars.ContextVar("simple", default=False)
_WINITZKI = 0.147  # With it, the inverse error function is off by less than 0.2%.


@contextlib.contextmanager
def simple_forms() -> Iterator[None]:
    """For the time that a graph is traced for export."""
    token = _SIMPLE.set(True)
    try:
        yield
    finally:
        _SIMPLE.reset(token)


def _either(exact: Callable, simple: Callable) -> Callable[..., Any]:
    return lambda *x: simple(*x) if _SIMPLE.get() else exact(*x)


def _ndtri(p: tf.Tensor) -> tf.Tensor:
    log = tf.math.log(4 * p * (1 - p))
    b = 2 / (math.pi * _WINITZKI) + log / 2
    return tf.sign(p - 0.5) * tf.sqrt(2 * tf.maximum(tf.sqrt(b * b - log / _WINITZKI) - b, 0.0))


sinh = _either(tf.sinh, lambda x: (tf.exp(x) - tf.exp(-x)) / 2)
asinh = _either(tf.asinh, lambda x: tf.sign(x) * tf.math.log(tf.abs(x) + tf.sqrt(x * x + 1)))
log1p = _either(tf.math.log1p, lambda x: tf.math.log(1 + x))
ndtri = _either(tf.math.ndtri, _ndtri)
multiply_no_nan = _either(tf.math.multiply_no_nan, lambda x, y: tf.where(y == 0, 0.0, x * y))
divide_no_nan = _either(tf.math.divide_no_nan, lambda x, y: tf.where(y == 0, 0.0, x / y))
# `work()` gives `otherwise` too where it is not needed. tf2onnx loses the shapes inside a branch.
if_needed = _either(
    lambda is_needed, work, otherwise: tf.cond(is_needed, work, lambda: tf.identity(otherwise)),
    lambda is_needed, work, otherwise: work(),
)
