"""Exploration noise, as functions of uniform samples.

A search draws all its randomness in one call, by hashing the seed and each sample's place. On a CPU,
XLA's own generator is not vectorised, and would cost a short search more than its simulations do.
XLA has no gamma sampler, so the Dirichlet's is here.
"""

import math

import tensorflow as tf

# Each proposal is accepted with probability above 0.95, so all fail about once in 10^8 samples.
_GAMMA_PROPOSALS = 6
DIRICHLET_DRAWS = 2 * _GAMMA_PROPOSALS + 1
_ODD = 0x9E3779B9  # It keeps a seed of zeros from hashing to zero.


def uniform(seed: tf.Tensor, like: tf.Tensor, draws: int, *scales: float | tf.Tensor) -> tf.Tensor:
    """Returns `[draws, B, A]` samples from the open interval (0, 1); `like` is `[B, A]`.

    If the `scales` of all their uses are a plain 0, nothing is drawn. The graph of a greedy search
    then has no random operation, which some export formats lack.
    """
    shape = [draws, like.shape[0] or tf.shape(like)[0], like.shape[1]]
    if scales and not any(tf.is_tensor(scale) or scale for scale in scales):
        return tf.fill(shape, 0.5)
    bits = tf.cast(tf.reshape(tf.range(tf.reduce_prod(shape)), shape), tf.uint32)
    for word in tf.unstack(tf.reshape(tf.bitcast(tf.cast(seed, tf.int64), tf.uint32), [4])):
        bits = _mix(tf.bitwise.bitwise_xor(bits, _mix(word + _ODD)))
    # 23 bits and a half are exact in a float32.
    return (tf.cast(tf.cast(tf.bitwise.right_shift(bits, 9), tf.int32), tf.float32) + 0.5) / 2**23


def _mix(x: tf.Tensor) -> tf.Tensor:
    """MurmurHash3's finaliser: each bit of a uint32 flips about half of the result's."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        x = tf.bitwise.bitwise_xor(x, tf.bitwise.right_shift(x, shift)) * factor
    return x


def gumbel(u: tf.Tensor) -> tf.Tensor:
    """Turns uniform samples into samples of Gumbel(0)."""
    return -tf.math.log(-tf.math.log(u))


def dirichlet(u: tf.Tensor, alpha: tf.Tensor, legal: tf.Tensor) -> tf.Tensor:
    """Turns `[DIRICHLET_DRAWS, B, A]` uniform samples into Dir(alpha) over the legal actions.

    A Dirichlet sample is a normalised vector of Gamma(alpha) samples. Each of those is
    `Gamma(alpha + 1) * U^(1 / alpha)`, kept as a logarithm since a small alpha would underflow.
    Gamma(alpha + 1) comes from Marsaglia and Tsang's rejection method, with the proposals made
    side by side instead of in a loop.
    """
    x = tf.math.ndtri(u[:_GAMMA_PROPOSALS])  # [proposals, B, A], standard normal
    d = alpha + 2 / 3
    v = (1 + x * tf.math.rsqrt(9 * d)) ** 3
    log_v = tf.math.log(v)
    threshold = x * x / 2 + d * (1 - v + log_v)
    accepted = (v > 0) & (tf.math.log(u[_GAMMA_PROPOSALS:-1]) < threshold)
    # The sample is d * v, and the common factor d cancels in the normalisation.
    log_gamma = tf.zeros_like(legal, tf.float32)
    for keep, proposal in zip(tf.unstack(accepted), tf.unstack(log_v), strict=True):
        log_gamma = tf.where(keep, proposal, log_gamma)
    log_gamma += tf.math.log(u[-1]) / alpha
    return tf.nn.softmax(tf.where(legal, log_gamma, -math.inf))
