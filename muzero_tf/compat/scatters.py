"""Scatters of B entries, in the form that XLA runs fastest inside a loop.

On a CPU, XLA makes a loop one native function only if it holds no scatter. A scatter of one entry
becomes a plain write, so a loop of those lets the loop around it be fused.
"""

from collections.abc import Callable

import tensorflow as tf

from muzero_tf import tensorflow_setup
from muzero_tf.compat import tracing

_MOST_ENTRIES = 64  # With more, the operations of an unfused loop are large enough to run faster.


def update(buffer: tf.Tensor, at: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """`tf.tensor_scatter_nd_update`, for indices `[B, rank]` and values `[B]`."""
    return _scatter(tf.tensor_scatter_nd_update, buffer, at, values)


def add(buffer: tf.Tensor, at: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """`tf.tensor_scatter_nd_add`, for indices `[B, rank]` and values `[B]`."""
    return _scatter(tf.tensor_scatter_nd_add, buffer, at, values)


def _scatter(write: Callable, buffer: tf.Tensor, at: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    count = at.shape[0] or 0
    is_fused = tensorflow_setup.fuses_loops() and tracing.is_compiling_for_tuned_cpu()
    if not (is_fused and 1 < count <= _MOST_ENTRIES):
        return write(buffer, at, values)

    def write_one(i: tf.Tensor, buffer: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return i + 1, write(buffer, tf.gather(at, i[None]), tf.gather(values, i[None]))

    return tf.while_loop(lambda i, _: i < count, write_one, (0, buffer))[1]
