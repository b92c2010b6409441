"""Stateless random numbers, by hashing the seed and each number's place.

On a CPU, XLA does not vectorise its own generator, which would take most of a short search's time.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

# Multiples of the golden ratio. They keep equal words of a seed, and zeros, from hashing alike.
_OFFSETS = [0x9E3779B9 * i % 2**32 for i in range(1, 5)]


def uniform(shape: Sequence[Any] | tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Samples from the open interval (0, 1). `seed` is `[2]`, int32 or int64."""
    words = tf.reshape(tf.bitcast(tf.cast(seed, tf.int64), tf.uint32), [4])
    k = tf.unstack(_mix(words + tf.constant(_OFFSETS, tf.uint32)))
    bits = tf.cast(tf.reshape(tf.range(tf.reduce_prod(shape)), shape), tf.uint32)
    bits = _mix(_mix(bits + (k[0] + k[1])) + (k[2] + k[3]))
    # 23 bits and a half are exact in a float32.
    return (tf.cast(tf.cast(tf.bitwise.right_shift(bits, 9), tf.int32), tf.float32) + 0.5) / 2**23


def gumbel(shape: Sequence[Any] | tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Samples of Gumbel(0)."""
    return -tf.math.log(-tf.math.log(uniform(shape, seed)))


def _mix(x: tf.Tensor) -> tf.Tensor:
    """MurmurHash3's finaliser: each bit of a uint32 flips about half of the result's."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        x = tf.bitwise.bitwise_xor(x, tf.bitwise.right_shift(x, shift)) * factor
    return tf.bitwise.bitwise_xor(x, tf.bitwise.right_shift(x, 16))
