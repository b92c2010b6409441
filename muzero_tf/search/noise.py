"""Exploration noise, as functions of uniform samples.

A search draws all its randomness in one call, as each random op adds to the time XLA takes to
compile. XLA has no gamma sampler, so the Dirichlet's is here.
"""

import math

import tensorflow as tf

from muzero_tf.ops import hashing

# Each proposal is accepted with probability above 0.95, so all fail about once in 10^8 samples.
_GAMMA_PROPOSALS = 6
DIRICHLET_DRAWS = 2 * _GAMMA_PROPOSALS + 1


def uniform(seed: tf.Tensor, like: tf.Tensor, draws: int, *scales: float | tf.Tensor) -> tf.Tensor:
    """Returns `[draws, B, A]` samples from the open interval (0, 1); `like` is `[B, A]`.

    If the `scales` of all their uses are a plain 0, nothing is drawn. The graph of a greedy search
    then has no random operation, which some export formats lack.
    """
    shape = [draws, like.shape[0] or tf.shape(like)[0], like.shape[1]]
    if scales and not any(tf.is_tensor(scale) or scale for scale in scales):
        return tf.fill(shape, 0.5)
    return hashing.uniform(shape, seed)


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
