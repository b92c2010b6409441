"""An ensemble that predicts the next observation entry by entry, in the environment's own units.

Each member also predicts the reward, the episode's end and the mask.
"""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.compat.tracing import Compiled
from muzero_tf.core.acting.history import Tensors
from muzero_tf.core.learning.next_values import Categories, Luck, Numbers, gaussian_loss
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks.torsos import Mlp
from muzero_tf.networks.value_heads import expanded, relative_error
from muzero_tf.replay.segment import Segment

_LARGEST_ERROR = 30.0  # In the predicted reward's size.
_REWARD_WEIGHT = 3.0  # As so many entries of the observation.
_GOES_ON = 4.0  # The logit that an episode does, before anything is learned.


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
        parts = zip(self.leaves, by_leaf, now, self._by_leaf(luck), strict=True)
        observation = tuple(leaf.sample(*rest) for leaf, *rest in parts)
        return Outcome(observation, expanded(reward[:, 0]), tf.sigmoid(_GOES_ON - ends[:, 0]))

    def reach(
        self, inputs: tf.Tensor, action: tf.Tensor, now: Tensors, lucks: list[Luck]
    ) -> list[tf.Tensor]:
        """For each luck, `[N, entries]` next values, which may pass their range so far."""
        outputs = _by_member(self.dynamics, tf.concat([inputs, action], axis=1))
        parts = list(zip(self.leaves, tf.split(outputs, self._widths, axis=1), now, strict=False))
        return [
            tf.concat(
                [
                    leaf.reach(output, seen, own)
                    for (leaf, output, seen), own in zip(parts, self._by_leaf(luck), strict=True)
                ],
                1,
            )
            for luck in lucks
        ]

    def seen_ranges(self) -> list[tf.Tensor]:
        """`[entries]` each: the lowest and the highest so far, and whether all were whole."""
        return [
            tf.concat(x, 0) for x in zip(*(leaf.seen_range() for leaf in self.leaves), strict=True)
        ]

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
            "reward": _REWARD_WEIGHT * gaussian_loss(error, raw_spread[:, 0]),
            "termination": cross_entropy(real.goes_on, _GOES_ON - ends[:, 0]),
        }
        if (logits := self.legal_logits(inputs)) is not None:
            losses["mask"] = tf.reduce_sum(cross_entropy(tf.cast(legal, tf.float32), logits), 1)
        return losses

    def _by_leaf(self, luck: Luck) -> list[Luck]:
        entries = [leaf.entries for leaf in self.leaves]
        return list(map(Luck, *(tf.split(x, entries, axis=1) for x in luck)))

    def _observe(self, observation: Tensors, continued: tf.Tensor) -> None:
        for leaf, values in zip(self.leaves, observation, strict=True):
            leaf.observe(values, continued)


def _by_member(members: list[Mlp], inputs: tf.Tensor) -> tf.Tensor:
    runs = tf.split(inputs, len(members))
    return tf.concat([member(x) for member, x in zip(members, runs, strict=True)], axis=0)


def _silu(x: tf.Tensor) -> tf.Tensor:
    """`tf.nn.silu` has a custom gradient, which a SavedModel warns of when it is loaded."""
    return x * tf.sigmoid(x)
