"""Distributions over actions. Sampling maps uniform noise, which may have more leading axes."""

import abc
import math
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import tensorflow as tf

from muzero_tf.ops import hashing, portable

IMPOSSIBLE = -1e9  # A logit that gets no probability, yet keeps 0 * log p finite.
_INSIDE = 0.995


class Distribution(abc.ABC):
    """A batch `[...]` of distributions. An action is `[...]`, or `[..., D]` with D entries."""

    @property
    @abc.abstractmethod
    def noise_shape(self) -> tf.Tensor:
        """The shape of the noise for one sample of each."""

    @abc.abstractmethod
    def sample(self, uniform: tf.Tensor) -> tf.Tensor:
        """Turns noise from the open interval (0, 1) into actions."""

    @abc.abstractmethod
    def mode(self) -> tf.Tensor:
        """The likeliest action."""

    @abc.abstractmethod
    def log_prob(self, action: tf.Tensor) -> tf.Tensor:
        """`[...]` log pi(action)."""

    @abc.abstractmethod
    def entropy(self) -> tf.Tensor:
        """`[...]` in nats."""

    @abc.abstractmethod
    def kl(self, other: Self) -> tf.Tensor:
        """`[...]` KL(self || other)."""

    def sample_flat(self, uniform: tf.Tensor) -> tf.Tensor:
        """`sample`, from `[B, N]` numbers that may reach 0 and 1."""
        inside = tf.clip_by_value(uniform, 2**-24, 1 - 2**-24)
        return self.sample(tf.reshape(inside, self.noise_shape))

    def noise(self, seed: tf.Tensor, *leading: int) -> tf.Tensor:
        """What `sample` takes, with more axes in front if those are given."""
        return tf.maximum(tf.random.stateless_uniform(self._shape(leading), seed), 2**-24)

    def training_noise(self, seed: tf.Tensor, *leading: int) -> tf.Tensor:
        """A faster `noise`. A saved agent's candidates come from `noise`, which must not change."""
        return hashing.uniform(self._shape(leading), seed)

    def _shape(self, leading: tuple[int, ...]) -> tf.Tensor:
        return tf.concat([tf.constant(leading, tf.int32), self.noise_shape], 0)


class Categorical(Distribution):
    """One choice from `[..., A]` logits or, with `sizes`, one from each run of that many logits."""

    def __init__(self, logits: tf.Tensor, sizes: Sequence[int] = ()) -> None:
        self._has_entries = bool(sizes)
        if len(sizes) == 1:
            logits = tf.expand_dims(logits[..., : sizes[0]], -2)
        elif sizes:  # To [..., D, the largest size].
            choices, counts = np.arange(max(sizes)), np.array(sizes)[:, None]
            firsts = np.cumsum(counts, axis=0) - counts
            logits = tf.gather(logits, firsts + np.minimum(choices, counts - 1), axis=-1)
            logits = tf.where(choices < counts, logits, IMPOSSIBLE)
        self._log_p = tf.nn.log_softmax(logits)

    @property
    def noise_shape(self) -> tf.Tensor:
        """One number for each choice."""
        return tf.shape(self._log_p)

    def sample(self, uniform: tf.Tensor) -> tf.Tensor:
        """By the Gumbel-max trick."""
        return tf.argmax(self._log_p - tf.math.log(-tf.math.log(uniform)), -1, tf.int32)

    @property
    def log_probabilities(self) -> tf.Tensor:
        """`[..., A]`, or with `sizes` `[..., D, the largest size]`."""
        return self._log_p

    def quantile(self, uniform: tf.Tensor) -> tf.Tensor:
        """A draw from one number for each entry, by the inverse of the distribution function."""
        passed = tf.cumsum(tf.exp(self._log_p), axis=-1)[..., :-1] < uniform[..., None]
        return tf.reduce_sum(tf.cast(passed, tf.int32), axis=-1)

    def mode(self) -> tf.Tensor:
        """The likeliest action."""
        return tf.argmax(self._log_p, -1, tf.int32)

    def log_prob(self, action: tf.Tensor) -> tf.Tensor:
        return self._sum(tf.one_hot(action, self._log_p.shape[-1]) * self._log_p)

    def entropy(self) -> tf.Tensor:
        """In nats."""
        return -self._sum(tf.exp(self._log_p) * self._log_p)

    def kl(self, other: "Categorical") -> tf.Tensor:
        return self._sum(tf.exp(self._log_p) * (self._log_p - other._log_p))

    def _sum(self, terms: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(terms, (-2, -1) if self._has_entries else -1)


class Gaussian(Distribution):
    """Independent normal entries, from `[..., D]` means and standard deviations."""

    def __init__(self, mean: tf.Tensor, std: tf.Tensor) -> None:
        self._mean, self._std = mean, std

    @property
    def noise_shape(self) -> tf.Tensor:
        """One number for each entry."""
        return tf.shape(self._mean)

    def sample(self, uniform: tf.Tensor) -> tf.Tensor:
        """By the inverse of the distribution function."""
        return self._mean + self._std * portable.ndtri(uniform)

    def mode(self) -> tf.Tensor:
        """The mean."""
        return self._mean

    def log_prob(self, action: tf.Tensor) -> tf.Tensor:
        """The log of the density."""
        z = (action - self._mean) / self._std
        return -tf.reduce_sum(z * z / 2 + tf.math.log(self._std * math.sqrt(2 * math.pi)), -1)

    def entropy(self) -> tf.Tensor:
        """In nats."""
        return tf.reduce_sum(tf.math.log(self._std * math.sqrt(2 * math.pi * math.e)), -1)

    def kl(self, other: "Gaussian") -> tf.Tensor:
        ratio, z = self._std / other._std, (self._mean - other._mean) / other._std
        return tf.reduce_sum((ratio * ratio + z * z - 1) / 2 - tf.math.log(ratio), -1)


class Mixed(Distribution):
    """Categories and then quantities, independent of each other, in one vector of floats."""

    def __init__(self, categories: Categorical, quantities: Gaussian, sizes: Sequence[int]) -> None:
        self.categories, self.quantities = categories, quantities
        self._grid = len(sizes), max(sizes)  # The shape of the categories' noise.

    @property
    def noise_shape(self) -> tf.Tensor:
        """The noise of both parts, in one row."""
        shape = self.quantities.noise_shape
        return tf.concat([shape[:-1], shape[-1:] + math.prod(self._grid)], 0)

    def split_noise(self, uniform: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """That of the categories, and that of the quantities."""
        count, width = self._grid
        rows = [uniform[..., i * width : (i + 1) * width] for i in range(count)]
        return tf.stack(rows, axis=-2), uniform[..., count * width :]

    def sample(self, uniform: tf.Tensor) -> tf.Tensor:
        first, second = self.split_noise(uniform)
        return self.joined(self.categories.sample(first), self.quantities.sample(second))

    def mode(self) -> tf.Tensor:
        return self.joined(self.categories.mode(), self.quantities.mode())

    def log_prob(self, action: tf.Tensor) -> tf.Tensor:
        chosen, amounts = self.split(action)
        return self.categories.log_prob(chosen) + self.quantities.log_prob(amounts)

    def entropy(self) -> tf.Tensor:
        return self.categories.entropy() + self.quantities.entropy()

    def kl(self, other: "Mixed") -> tf.Tensor:
        return self.categories.kl(other.categories) + self.quantities.kl(other.quantities)

    def split(self, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """An action's categories and its quantities."""
        return tf.cast(action[..., : self._grid[0]], tf.int32), action[..., self._grid[0] :]

    @staticmethod
    def joined(categories: tf.Tensor, quantities: tf.Tensor) -> tf.Tensor:
        """The inverse of `split`."""
        return tf.concat([tf.cast(categories, tf.float32), quantities], axis=-1)


def over_vectors(
    outputs: tf.Tensor, sizes: Sequence[int], gaussian: Callable[[tf.Tensor, tf.Tensor], Gaussian]
) -> Distribution:
    """Reads `[..., outputs]` as logits for these categories, then means, and then spreads."""
    count = sum(sizes)
    if count == outputs.shape[-1]:
        return Categorical(outputs, sizes)
    if not count:
        return gaussian(*tf.split(outputs, 2, axis=-1))
    quantities = gaussian(*tf.split(outputs[..., count:], 2, axis=-1))
    return Mixed(Categorical(outputs[..., :count], sizes), quantities, sizes)


class SquashedGaussian(Gaussian):
    """(1 + tanh x) / 2 of a Gaussian x, so that every draw lies between 0 and 1.

    Near a bound it can be as narrow as it needs to be. `entropy` and `kl` are x's.
    """

    def sample(self, uniform: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(2 * super().sample(uniform))

    def mode(self) -> tf.Tensor:
        """The median."""
        return tf.sigmoid(2 * super().mode())

    def log_prob(self, action: tf.Tensor) -> tf.Tensor:
        """Of the x that gives this action. A bound itself would need an infinite x."""
        return super().log_prob(tf.atanh(_INSIDE * (2 * action - 1)))

    def log_density(self, uniform: tf.Tensor) -> tf.Tensor:
        """Of tanh x, at the draw that this noise gives."""
        x = super().sample(uniform)
        slopes = 2 * (math.log(2) - x - tf.nn.softplus(-2 * x))  # log(1 - tanh^2 x)
        return super().log_prob(x) - tf.reduce_sum(slopes, -1)
