"""Matrix products in the form that XLA runs fastest on a CPU, for the time that a loss is traced.

Acting, evaluations and exports always multiply in float32, on every machine.
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator

import tensorflow as tf
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[attr-defined]
from tensorflow.compiler.tf2xla.python import xla

from muzero_tf.compat import tracing

_TRAINING = contextvars.ContextVar("training", default=False)
_NARROWEST = 32  # A thinner product gains nothing, and may be that of the observation itself.
_FEWEST_ROWS = 64  # With fewer, rounding the kernel takes as long as it saves.


@contextlib.contextmanager
def for_training() -> Iterator[None]:
    """It changes nothing in code that XLA does not compile."""
    token = _TRAINING.set(tracing.is_compiling_for_tuned_cpu())
    try:
        yield
    finally:
        _TRAINING.reset(token)


def matmul(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """`[N, inputs]` times `[inputs, outputs]`.

    In training, a processor with bfloat16 rounds both factors to it, and sums in float32.
    """
    is_plain = x.shape.rank != 2 or not x.shape[0] or x.dtype != tf.float32
    if is_plain or not _TRAINING.get():
        return x @ kernel
    return _product(x, tf.convert_to_tensor(kernel))


def scaled(x: tf.Tensor, scales: tf.Tensor) -> tf.Tensor:
    """`[N, units]` times `[units]`."""
    return _scaled(x, scales) if _TRAINING.get() else x * scales


@tf.custom_gradient
def _product(x: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    is_wide = min(kernel.shape) >= _NARROWEST and x.shape[0] >= _FEWEST_ROWS
    dtype = tf.bfloat16 if is_wide and __cpu_features__.get("AVX512BF16") else tf.float32
    times = functools.partial(tf.raw_ops.BatchMatMulV3, Tout=tf.float32)
    x, kernel = tf.cast(x, dtype), tf.cast(kernel, dtype)

    def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        upstream = tf.cast(upstream, dtype)
        to_kernel = times(x=_stored(tf.transpose(x)), y=upstream)
        return times(x=upstream, y=kernel, adj_y=True), to_kernel

    return times(x=x, y=kernel), gradients


@tf.custom_gradient
def _scaled(x: tf.Tensor, scales: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    return x * scales, lambda upstream: (upstream * scales, tf.reduce_sum(_stored(upstream * x), 0))


def _stored(x: tf.Tensor) -> tf.Tensor:
    """Keeps XLA from merging the work before and after it into one of its slow kernels."""
    (flat,) = xla.optimization_barrier(tf.reshape(x, [-1]))
    return tf.reshape(flat, x.shape)
