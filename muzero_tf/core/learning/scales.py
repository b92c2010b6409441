"""`--robust_scales`: the units of observations and rewards, found in ways that no outlier upsets.

The statistics are variables, so they travel and are saved with the weights.
"""

import logging
import math

import keras
import numpy as np
import tensorflow as tf

from muzero_tf.compat.tracing import Compiled
from muzero_tf.core.acting.history import History, Tensors
from muzero_tf.envs.spaces import Leaf
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.ops import portable
from muzero_tf.replay.segment import Segment

_log = logging.getLogger(__name__)

_OUTLIER_RATIO, _WARNING_RATIO = 100.0, 1e5  # As multiples of the typical size.
_OUTLIER_SHARE, _OUTLIER_COUNT = 0.01, 10  # Readings that are commoner than both are no outliers.
_LINEAR_RANGE = 5.0  # Standard deviations. Beyond them an input grows as its logarithm.
_BYTE_RANGE = 4.0  # The most deviations that a byte can lie from its mean.
_EXPONENTS = np.arange(-64, 64)  # Of two, for the sizes of rewards.


class LeafScale(keras.Layer):
    """The mean and deviation of each entry of one leaf, or of each channel of a picture.

    A reading's size is its distance from the first batch's median. The typical size is the
    geometric mean, which one huge reading hardly moves. Far larger ones are left out.
    """

    def __init__(self, leaf: Leaf, is_picture: bool, name: str) -> None:
        super().__init__(name=name, dtype="float32", autocast=False)
        self._leaf = leaf
        pooled = (leaf.height_axis, leaf.height_axis + 1) if is_picture else ()
        self._axes = (0, *(1 + axis for axis in pooled))
        shape = tuple(1 if axis in pooled else size for axis, size in enumerate(leaf.shape))
        names = "origin", "count", "mean", "variance", "largest", "moves", "log_size", "outliers"
        self.statistics = {
            x: self.add_weight(shape, "zeros", trainable=False, name=x) for x in names
        }
        # Where an input stops being linear, and how much of its logarithm counts beyond that. The
        # networks' weights depend on both, so they are saved with them.
        first = keras.initializers.Constant([_LINEAR_RANGE, 1.0])
        self.bend = self.add_weight((2,), first, trainable=False, name="bend")
        self.built = True

    def update(self, values: tf.Tensor) -> tf.Tensor:
        """Takes in `[..., *shape]` readings. Returns the wildest that merits a warning, or 0."""
        s, x = self.statistics, tf.reshape(tf.cast(values, tf.float32), [-1, *self._leaf.shape])

        def total(terms: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(tf.cast(terms, tf.float32), self._axes, keepdims=True)[0]

        kept, wild = tf.ones_like(x, tf.bool), tf.zeros(())
        if self._leaf.dtype == "float32":  # A byte cannot be an outlier.
            if len(self._axes) == 1:
                median = tf.sort(x, axis=0)[x.shape[0] // 2]
                s["origin"].assign(tf.where(s["count"] > 0, s["origin"], median))
            size = tf.abs(x - s["origin"])
            s["moves"].assign_add(total(size > 0))
            logs = tf.math.log(tf.where(size > 0, size, 1.0)) - s["log_size"]
            s["log_size"].assign_add(
                total(tf.where(size > 0, logs, 0.0)) / tf.maximum(s["moves"], 1)
            )
            far = size > _OUTLIER_RATIO * tf.exp(s["log_size"])
            s["outliers"].assign_add(total(far))
            kept = ~far | (s["outliers"] > tf.maximum(_OUTLIER_SHARE * s["count"], _OUTLIER_COUNT))
            wild = _wildest(
                tf.where(~kept & (size > _WARNING_RATIO * tf.exp(s["log_size"])), x, 0.0)
            )
        # Chan et al., 1979.
        x, new = tf.where(kept, x - s["origin"], 0.0), total(kept)
        mean = total(x) / tf.maximum(new, 1)
        variance = total(tf.where(kept, tf.square(x - mean), 0.0)) / tf.maximum(new, 1)
        share, shift = new / tf.maximum(s["count"] + new, 1), mean - s["mean"]
        s["variance"].assign((1 - share) * (s["variance"] + share * shift**2) + share * variance)
        s["mean"].assign_add(share * shift)
        s["count"].assign_add(new)
        s["largest"].assign(
            tf.maximum(s["largest"], tf.reduce_max(x, self._axes, keepdims=True)[0])
        )
        return wild

    def standardize(self, values: tf.Tensor) -> tf.Tensor:
        """`[..., *shape]` floats, which `features.as_vector` turns into the network's inputs."""
        s, (limit, tail) = self.statistics, tf.unstack(self.bend)
        centred = tf.cast(values, tf.float32) - (s["origin"] + s["mean"])
        std = tf.sqrt(s["variance"])
        if self._leaf.dtype == "uint8":
            z = centred / tf.maximum(tf.maximum(std, s["largest"] / _BYTE_RANGE), 1e-3)
            z = tf.clip_by_value(z, -limit, limit)
        else:
            z = tf.clip_by_value(portable.divide_no_nan(centred, std), -1e30, 1e30)
            excess = tf.maximum(tf.abs(z) - limit, 0)
            z = tf.clip_by_value(z, -limit, limit) + tail * tf.sign(z) * portable.log1p(excess)
        # An entry that has never varied is not 0, since a network learns little from all zeros.
        z = tf.where(std > 0, z, 1 / math.sqrt(math.prod(self._leaf.shape)))
        return z / np.resize(np.array(self._leaf.scale, np.float32), self._leaf.shape)


class RewardUnit(keras.Layer):
    """The lower quartile of the sizes of rewards that are not 0, rounded down to a power of two.

    It is settled by the warm-up, or else by the first segment with a reward, and never moves under
    values that were learned in it.

    Attributes:
        size: the unit.
        density: the share of rewards that are not 0.
        largest: the two largest sizes so far. The second is one that no single outlier can raise.
    """

    def __init__(self, warmup_steps: int) -> None:
        super().__init__(name="fixed_unit", dtype="float32")
        self._warmup_steps = warmup_steps
        self.counts = self.add_weight(_EXPONENTS.shape, "zeros", trainable=False, name="counts")
        self.steps = self.add_weight((), "zeros", trainable=False, name="steps")
        self.size = self.add_weight((), "ones", trainable=False, name="size")
        self.density = self.add_weight((), "zeros", trainable=False, name="density")
        self.largest = self.add_weight((2,), "zeros", trainable=False, name="largest")
        self.built = True

    def update(self, rewards: tf.Tensor) -> tf.Tensor:
        """Takes in rewards of any shape. Returns the wildest that merits a warning, or 0."""
        sizes, powers = tf.abs(tf.reshape(rewards, [-1, 1])), np.float32(2.0**_EXPONENTS)
        unsettled = tf.cast((self.steps < self._warmup_steps) | (self.density == 0), tf.float32)
        # `counts[i]` is of the rewards whose size is at least `powers[i]`.
        self.counts.assign_add(unsettled * tf.reduce_sum(tf.cast(sizes >= powers, tf.float32), 0))
        self.steps.assign_add(unsettled * sizes.shape[0])
        quartile = tf.reduce_max(tf.where(self.counts > 0.75 * self.counts[0], powers, 0.0))
        self.size.assign(tf.where(unsettled * quartile > 0, quartile, self.size))
        self.largest.assign(tf.math.top_k(tf.concat([self.largest, sizes[:, 0]], 0), 2).values)
        self.density.assign(self.counts[0] / self.steps)
        return _wildest(tf.where(tf.abs(rewards) > _WARNING_RATIO * self.size, rewards, 0.0))


class Scales(keras.Layer):
    """All of one agent's statistics."""

    def __init__(
        self, spec: EnvSpec, grid: tuple[int, int] | None, *, observations: bool, warmup: int = 0
    ) -> None:
        """Leaves of the size `grid` are pictures. Without `observations`, no leaf is scaled."""
        super().__init__(name="scales", dtype="float32")
        with keras.name_scope(self.name):
            self.reward_unit = RewardUnit(warmup)
            self.leaves = {
                str(i): LeafScale(leaf, grid is not None and leaf.grid == grid, f"leaf_{i}")
                for i, leaf in enumerate(spec.leaves)
                if observations and not leaf.sizes
            }
        self._names = (
            "A reward",
            *(f"A reading of {spec.leaves[int(i)].name}" for i in self.leaves),
        )
        self._compiled_update = Compiled(self._update, jit_compile=False)
        self._warned_of: set[str] = set()
        self.built = True

    def observe(self, segment: Segment, warn: bool = True) -> None:
        """Takes a segment into the statistics, and names the first outlier of each kind."""
        outliers = self._compiled_update(tuple(x[:-1] for x in segment.observation), segment.reward)
        for name, value in zip(self._names, outliers, strict=True):
            if warn and value and name not in self._warned_of:
                self._warned_of.add(name)
                _log.warning(
                    "%s was %.4g, which is vastly larger than the others. Its effect on learning "
                    "is limited. If it is a fault, mend the environment.",
                    name,
                    value,
                )

    def standardize(self, history: History) -> History:
        """A history in the units that the networks take. Categories are left as they are."""
        frames = list(history.frames)
        for i, scale in self.leaves.items():
            frames[int(i)] = scale.standardize(frames[int(i)])
        return history._replace(frames=tuple(frames))

    def _update(self, observation: Tensors, rewards: tf.Tensor) -> list[tf.Tensor]:
        by_leaf = [scale.update(observation[int(i)]) for i, scale in self.leaves.items()]
        return [self.reward_unit.update(rewards), *by_leaf]


def _wildest(values: tf.Tensor) -> tf.Tensor:
    highest, lowest = tf.reduce_max(values), tf.reduce_min(values)
    return tf.where(highest > -lowest, highest, lowest)
