"""How a policy network's outputs become actions of any kind."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf.envs import features
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks.distributions import IMPOSSIBLE, Categorical, SquashedGaussian


class Choices(NamedTuple):
    """C ways to fill the entries of an action that are categories.

    Attributes:
        categories: `[B, C, entries]`.
        usable: `[B, C]` whether each is legal, and differs from all before it.
    """

    categories: tf.Tensor
    usable: tf.Tensor


class ActionHead:
    """An action is some categories and then some quantities. A Discrete one is a single category.

    The actor's `[B, outputs]` are the categories' logits, then the quantities' means and spreads.
    """

    def __init__(self, spec: EnvSpec) -> None:
        self._spec, vector = spec, spec.action_vector
        self.sizes = vector.sizes if vector else (spec.num_actions,)
        self.quantities = vector.quantities if vector else 0
        self.outputs = sum(self.sizes) + 2 * self.quantities

    def masked(self, outputs: tf.Tensor, legal: tf.Tensor | None) -> tf.Tensor:
        """The outputs within `[B, A]` masks, if there are any."""
        return outputs if legal is None else features.masked_policy(self._spec, outputs, legal)

    def likely_mask(self, scores: tf.Tensor) -> tf.Tensor:
        """`[B, A]` whether each score is positive. An entry with none such keeps its highest."""
        entries = tf.split(scores, list(self.sizes), axis=1)
        return tf.concat([x >= tf.minimum(tf.reduce_max(x, 1, True), 0.0) for x in entries], axis=1)

    def categorical(self, outputs: tf.Tensor) -> Categorical:
        """Over `[B, entries]` categories."""
        return Categorical(outputs[:, : sum(self.sizes)], self.sizes)

    def gaussian(self, outputs: tf.Tensor) -> SquashedGaussian:
        """Over `[B, quantities]` numbers from 0 to 1. Outputs of zero make it about uniform."""
        mean, spread = tf.split(outputs[:, sum(self.sizes) :], 2, axis=1)
        return SquashedGaussian(mean, tf.exp(-5 + 6 * tf.sigmoid(spread + 1.4)))

    def modes(self, outputs: tf.Tensor) -> tuple[Any, Any]:
        """The likeliest categories and quantities. A part that the action lacks is None."""
        return (
            self.categorical(outputs).mode() if self.sizes else None,
            self.gaussian(outputs).mode() if self.quantities else None,
        )

    def mode(self, outputs: tf.Tensor) -> tf.Tensor:
        """The policy's own action."""
        return self.joined(*self.modes(outputs))

    def joined(self, categories: tf.Tensor | None, amounts: tf.Tensor | None) -> tf.Tensor:
        """An action as the environment's spec describes it, with any leading axes."""
        if categories is None:
            return amounts
        if amounts is not None:
            return tf.concat([tf.cast(categories, tf.float32), amounts], axis=-1)
        return categories if self._spec.action_vector else categories[..., 0]

    def log_prob(self, outputs: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """`[B]` log pi(action)."""
        entries, total = tf.reshape(action, [outputs.shape[0], -1]), 0.0
        if count := len(self.sizes):
            total += self.categorical(outputs).log_prob(tf.cast(entries[:, :count], tf.int32))
        if self.quantities:
            total += self.gaussian(outputs).log_prob(entries[:, count:])
        return total

    def log_probs_of_choices(self, outputs: tf.Tensor, categories: tf.Tensor) -> tf.Tensor:
        """`[B, C]`, of `[B, C, entries]` categories."""
        return tf.transpose(self.categorical(outputs).log_prob(tf.transpose(categories, [1, 0, 2])))

    def allows(self, outputs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """`[B, C]` whether masked outputs leave any chance to each of `[B, C, ...]` actions."""
        entries = actions if self._spec.action_vector else actions[..., None]
        if not self.sizes:
            return tf.ones_like(entries[..., 0]) > 0
        categories = tf.cast(entries[..., : len(self.sizes)], tf.int32)
        return self.log_probs_of_choices(outputs, categories) > IMPOSSIBLE / 4

    def choice_count(self, most: int) -> int:
        """How many `choices` there are, if no more than `most` are wanted."""
        return min(most, int(np.prod(self.sizes, dtype=float)))

    def choice_noise_shape(self, count: int) -> tuple[int, ...]:
        """That of the Gumbel noise for one row's `choices`."""
        several = len(self.sizes) > 1
        return (count, len(self.sizes), max(self.sizes)) if several else self.sizes

    def choices(self, outputs: tf.Tensor, gumbel: tf.Tensor, count: int) -> Choices:
        """Draws from a flattened policy, so that every action is looked at now and then.

        One entry is drawn without replacement (Kool et al., 2019). Several are drawn `count` times.
        """
        if len(self.sizes) == 1:
            scores, best = tf.math.top_k(outputs[:, : self.sizes[0]] / 2 + gumbel, count)
            return Choices(best[..., None], scores > IMPOSSIBLE / 4)
        log_p = self.categorical(outputs / 2).log_probabilities
        drawn = tf.argmax(log_p[:, None] + gumbel, -1, tf.int32)
        differences = tf.reduce_sum(tf.abs(drawn[:, :, None] - drawn[:, None]), axis=-1)
        not_earlier = np.triu(np.ones((count, count), np.int32))
        return Choices(drawn, tf.reduce_min(differences + not_earlier, axis=2) > 0)
