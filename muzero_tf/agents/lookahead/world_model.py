"""An ensemble that predicts the next observation entry by entry, in the environment's own units.

A number's change is a Gaussian, as in PETS (Chua et al., 2018), and a category is a categorical.
Each member also predicts the reward, the episode's end and the mask.
"""

import math
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.compat.tracing import Compiled
from muzero_tf.core.acting.history import Tensors
from muzero_tf.core.learning.scales import LeafScale
from muzero_tf.envs.spaces import Leaf
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks.distributions import Categorical
from muzero_tf.networks.torsos import Mlp
from muzero_tf.networks.value_heads import expanded, relative_error
from muzero_tf.replay.segment import Segment

_LARGEST_ERROR = 30.0  # In an entry's usual changes, or in the predicted reward's size.
_LEAST_LOG_SPREAD, _LOG_SPREAD_RANGE = -4.5, 6.0
_REWARD_WEIGHT = 3.0  # As so many entries of the observation.
_GOES_ON = 4.0  # The logit that an episode does, before anything is learned.


class Luck(NamedTuple):
    """What chance does to each entry of an observation. Both are the same draws, `[N, entries]`."""

    uniform: tf.Tensor
    normal: tf.Tensor


class Outcome(NamedTuple):
    """One imagined step of N rows.

    Attributes:
        observation: `[N, ...]` per leaf, if the episode goes on. All but categories are floats.
        reward: `[N]` its mean, in the unit that the model was trained with.
        goes_on: `[N]` the probability that the episode does.
    """

    observation: Tensors
    reward: tf.Tensor
    goes_on: tf.Tensor


class Numbers(keras.Layer):
    """The prediction of a leaf of numbers: each entry's change, and the spread of that.

    An entry stays within the range that it has had, and stays whole if it has always been.
    """

    def __init__(self, leaf: Leaf, name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self._shape, self.entries = leaf.shape, math.prod(leaf.shape)
        self.outputs = 2 * self.entries
        with keras.name_scope(self.name):
            self.change = LeafScale(Leaf((), (self.entries,), "float32"), False, "change")
        self.low, self.high, self.whole = (
            self.add_weight((self.entries,), first, trainable=False, name=each)
            for each, first in (("low", "zeros"), ("high", "zeros"), ("whole", "ones"))
        )
        self.built = True

    def observe(self, values: tf.Tensor, continued: tf.Tensor) -> None:
        """Takes in `[T + 1, B, ...]` readings, and `[T, B]` whether each step led to the next."""
        x = tf.reshape(tf.cast(values, tf.float32), [*values.shape[:2], self.entries])
        is_first = self.change.statistics["count"] == 0
        low, high = tf.reduce_min(x, (0, 1)), tf.reduce_max(x, (0, 1))
        self.low.assign(tf.where(is_first, low, tf.minimum(self.low, low)))
        self.high.assign(tf.where(is_first, high, tf.maximum(self.high, high)))
        self.whole.assign(tf.where(tf.reduce_all(x == tf.round(x), (0, 1)), self.whole, 0.0))
        self.change.update(tf.where(continued[..., None], x[1:] - x[:-1], 0.0))

    def sample(self, outputs: tf.Tensor, now: tf.Tensor, luck: Luck) -> tf.Tensor:
        """`[N, *shape]` next values."""
        mean, raw_spread = tf.split(outputs, 2, axis=1)
        change = self._unit() * (mean + tf.exp(_log_spread(raw_spread)) * luck.normal)
        x = tf.minimum(tf.maximum(self._flat(now) + change, self.low), self.high)
        return tf.reshape(tf.where(self.whole > 0.5, tf.round(x), x), [-1, *self._shape])

    def loss(self, outputs: tf.Tensor, now: tf.Tensor, following: tf.Tensor) -> tf.Tensor:
        """`[N]`, summed over entries."""
        mean, raw_spread = tf.split(outputs, 2, axis=1)
        change = tf.math.divide_no_nan(self._flat(following) - self._flat(now), self._unit())
        change = tf.clip_by_value(change, -_LARGEST_ERROR, _LARGEST_ERROR)
        return tf.reduce_sum(_gaussian_loss(mean - change, raw_spread), axis=1)

    def _unit(self) -> tf.Tensor:
        """`[entries]` the root of the mean squared change."""
        s = self.change.statistics
        return tf.sqrt(s["variance"] + tf.square(s["origin"] + s["mean"]))

    def _flat(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.cast(values, tf.float32), [-1, self.entries])


class Categories(keras.Layer):
    """The prediction of a leaf of categories: logits, and one more for each entry's staying put."""

    def __init__(self, leaf: Leaf, name: str) -> None:
        super().__init__(name=name)
        self._shape, self._sizes, self.entries = leaf.shape, leaf.sizes, len(leaf.sizes)
        self.outputs = sum(leaf.sizes) + self.entries
        self.built = True

    def observe(self, values: tf.Tensor, continued: tf.Tensor) -> None:
        """The space says all that there is to know."""

    def sample(self, outputs: tf.Tensor, now: tf.Tensor, luck: Luck) -> tf.Tensor:
        """`[N, *shape]` next categories."""
        drawn = self._distribution(outputs, now).quantile(luck.uniform)
        return tf.reshape(drawn, [-1, *self._shape])

    def loss(self, outputs: tf.Tensor, now: tf.Tensor, following: tf.Tensor) -> tf.Tensor:
        """`[N]` cross-entropies, summed over entries."""
        return -self._distribution(outputs, now).log_prob(tf.reshape(following, [-1, self.entries]))

    def _distribution(self, outputs: tf.Tensor, now: tf.Tensor) -> Categorical:
        owners = np.repeat(np.arange(self.entries), self._sizes)
        values = np.concatenate([np.arange(size, dtype=np.int32) for size in self._sizes])
        is_now = tf.gather(tf.reshape(now, [-1, self.entries]), owners, axis=1) == values
        logits, staying = tf.split(outputs, [len(owners), self.entries], axis=1)
        staying = tf.gather(staying, owners, axis=1) * tf.cast(is_now, tf.float32)
        return Categorical(logits + staying, self._sizes)


class WorldModel(keras.Layer):
    """The members differ only in their first weights, and so disagree where replay says little.

    `inputs` are always `[N, features]`: the standardised observation and its history, flat.

    Attributes:
        entries: how many numbers and categories an observation has.
    """

    def __init__(self, config: LookaheadConfig, spec: EnvSpec, rng: np.random.Generator) -> None:
        super().__init__(name="world_model")
        with keras.name_scope(self.name):
            self.leaves = [
                (Categories if leaf.sizes else Numbers)(leaf, f"leaf_{i}")
                for i, leaf in enumerate(spec.leaves)
            ]
        self.entries = sum(leaf.entries for leaf in self.leaves)
        self._widths = [*(leaf.outputs for leaf in self.leaves), 1, 1, 1]
        widths, own = [config.model_size] * 2, config.own_part("dynamics")
        self.dynamics = [
            Mlp(widths, sum(self._widths), _silu, own, rng, f"dynamics_{i}")
            for i in range(config.members)
        ]
        # A mask follows from the observation that chance has drawn, so it has its own network.
        self.legality = [
            Mlp(widths[:1], spec.num_actions, _silu, None, rng, f"legality_{i}")
            for i in range(config.members * spec.masked)
        ]
        self._compiled_observe = Compiled(self._observe, jit_compile=False)

    def call(self, inputs: tf.Tensor, action: tf.Tensor) -> list[tf.Tensor]:
        """Runs every network once, which makes its variables."""
        both = tf.concat([inputs, action], axis=1)
        return [each(both) for each in self.dynamics] + [each(inputs) for each in self.legality]

    def observe(self, segment: Segment) -> None:
        """Takes a segment into each entry's range and usual change."""
        self._compiled_observe(segment.observation, ~(segment.terminated | segment.truncated))

    def step(self, inputs: tf.Tensor, action: tf.Tensor, now: Tensors, luck: Luck) -> Outcome:
        """The rows are shared out between the members, in equal runs. `action` is encoded."""
        outputs = _by_member(self.dynamics, tf.concat([inputs, action], axis=1))
        *by_leaf, reward, _, ends = tf.split(outputs, self._widths, axis=1)
        entries = [leaf.entries for leaf in self.leaves]
        lucks = map(Luck, *(tf.split(x, entries, axis=1) for x in luck))
        parts = zip(self.leaves, by_leaf, now, lucks, strict=True)
        observation = tuple(leaf.sample(*rest) for leaf, *rest in parts)
        return Outcome(observation, expanded(reward[:, 0]), tf.sigmoid(_GOES_ON - ends[:, 0]))

    def legal_logits(self, inputs: tf.Tensor) -> tf.Tensor | None:
        """`[N, A]` of each action's being legal, with rows as in `step`. None if all always are."""
        return _by_member(self.legality, inputs) if self.legality else None

    def losses(
        self,
        inputs: tf.Tensor,
        action: tf.Tensor,
        now: Tensors,
        legal: tf.Tensor,
        real: Outcome,
    ) -> dict[str, tf.Tensor]:
        """`[N]` each, against what really followed. Each member learns from its run of rows."""
        outputs = _by_member(self.dynamics, tf.concat([inputs, action], axis=1))
        *by_leaf, reward, raw_spread, ends = tf.split(outputs, self._widths, axis=1)
        parts = zip(self.leaves, by_leaf, now, real.observation, strict=True)
        error = relative_error(reward[:, 0], real.reward, _LARGEST_ERROR)
        cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits
        losses = {
            "observation": real.goes_on * sum(leaf.loss(*rest) for leaf, *rest in parts),
            "reward": _REWARD_WEIGHT * _gaussian_loss(error, raw_spread[:, 0]),
            "termination": cross_entropy(real.goes_on, _GOES_ON - ends[:, 0]),
        }
        if (logits := self.legal_logits(inputs)) is not None:
            losses["mask"] = tf.reduce_sum(cross_entropy(tf.cast(legal, tf.float32), logits), 1)
        return losses

    def _observe(self, observation: Tensors, continued: tf.Tensor) -> None:
        for leaf, values in zip(self.leaves, observation, strict=True):
            leaf.observe(values, continued)


def _by_member(members: list[Mlp], inputs: tf.Tensor) -> tf.Tensor:
    runs = tf.split(inputs, len(members))
    return tf.concat([member(x) for member, x in zip(members, runs, strict=True)], axis=0)


def _silu(x: tf.Tensor) -> tf.Tensor:
    """`tf.nn.silu` has a custom gradient, which a SavedModel warns of when it is loaded."""
    return x * tf.sigmoid(x)


def _log_spread(raw: tf.Tensor) -> tf.Tensor:
    return _LEAST_LOG_SPREAD + _LOG_SPREAD_RANGE * tf.sigmoid(raw + 1)


def _gaussian_loss(error: tf.Tensor, raw_spread: tf.Tensor) -> tf.Tensor:
    """The negative log likelihood, weighted by the spread (Seitzer et al., 2022).

    Without that weight, an entry that is hard to predict would be written off as noise.
    """
    log_spread = _log_spread(raw_spread)
    spread = tf.exp(log_spread)
    return tf.stop_gradient(spread) * (tf.square(error / spread) / 2 + log_spread)
