"""Sampled MuZero (Hubert et al., 2021): searches a few draws from a policy over action vectors."""

from typing import Any

import numpy as np
import tensorflow as tf

from muzero_tf import search, seeding
from muzero_tf.agents.muzero.mcts import Planned, Planner, Search, SearchSettings
from muzero_tf.agents.muzero.model import Model
from muzero_tf.compat.tracing import traced
from muzero_tf.core.acting.history import History
from muzero_tf.envs import features
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks.distributions import IMPOSSIBLE, Distribution, Gaussian, over_vectors
from muzero_tf.replay.table import Column

# As shares of an entry's range. The floor keeps the candidates apart, so that search has a choice.
_LOWEST_STD, _HIGHEST_STD = 0.05, 0.5


class SampledPlanner(Planner):
    """Each node tries `count` draws. When exploring, `blind_share` of the root's ignore pi.

    The policy head has a logit for each category, and a mean and a spread for each quantity.
    """

    def __init__(self, spec: EnvSpec, run_search: Search, count: int, blind_share: float) -> None:
        super().__init__(spec, run_search)
        assert spec.action_vector
        self._sizes, self._count, self._blind_share = spec.action_vector.sizes, count, blind_share
        self.num_outputs = sum(self._sizes) + 2 * spec.action_vector.quantities

    def plan(
        self, model: Model, history: History, legal: tf.Tensor, settings: SearchSettings
    ) -> Planned:
        root = model.initial_inference(history)
        # One draw of noise serves all nodes of a tree; a draw at each node is costly.
        noise = self.noise(root.prior_logits, settings.seed[::-1], settings.explore)
        candidates = self.root_candidates(root.prior_logits, legal, noise, settings.explore)
        result = search.sampled(
            root,
            model.search_step(),
            candidates=search.Candidates(candidates),
            propose=lambda step: search.Candidates(
                self._by_root(self._policy(step.prior_logits).sample(noise))
            ),
            search=lambda root, step: self._run_search(root, step, settings._replace(explore=0.0)),
        )
        return Planned(result, candidates)

    def noise(self, outputs: tf.Tensor, seed: tf.Tensor, explore: tf.Tensor | float) -> tf.Tensor:
        """`[K, B, ...]`. Without exploration it is constant, so no row or seed sways an action."""

        def draw(seed: tf.Tensor) -> tf.Tensor:
            return self._policy(tf.zeros([1, self.num_outputs])).noise(seed, self._count)

        with tf.init_scope():  # Uncompiled, the same seed gives other numbers.
            fixed = traced(draw, jit_compile=True)(tf.constant(seeding.greedy_seed()[::-1])).numpy()
        if tf.is_tensor(explore) or explore:
            return tf.where(explore > 0, self._policy(outputs).noise(seed, self._count), fixed)
        # No random operation is left in the graph, which some export formats need.
        return fixed + tf.reshape(tf.zeros_like(outputs[:, 0]), [-1] + [1] * (fixed.ndim - 2))

    def root_candidates(
        self, outputs: tf.Tensor, legal: tf.Tensor, noise: tf.Tensor, explore: tf.Tensor | float
    ) -> tf.Tensor:
        """`[B, K, D]` draws within the masks. When not exploring, the first is pi's mode."""
        outputs = features.masked_policy(self._spec, outputs, legal)
        policy, places, blind = self._policy(outputs), tf.range(self._count)[:, None, None], noise
        if self._sizes:  # A mask holds all the same.
            blind = self._policy(tf.where(outputs > IMPOSSIBLE, 0.0, outputs)).sample(noise)
        samples = policy.sample(noise)
        exploring = tf.where(places < round(self._blind_share * self._count), blind, samples)
        greedy = tf.where(places == 0, policy.mode(), samples)
        return self._by_root(tf.where(explore > 0, exploring, greedy))

    def columns(self) -> dict[str, Column]:
        shape, dtype = self._spec.action_shape, self._spec.action_dtype
        return {
            "action": Column(shape, dtype),
            "policy": Column((self._count,), np.float32),
            "candidates": Column((self._count, *shape), dtype),
        }

    def log_policy(self, outputs: tf.Tensor, candidates: Any) -> tf.Tensor:
        return self._policy(outputs[..., None, :]).log_prob(candidates)

    def mode(self, outputs: tf.Tensor) -> tf.Tensor:
        return features.clipped_action(self._spec, self._policy(outputs).mode())

    def sample(self, outputs: tf.Tensor, weights: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """A draw from pi itself."""
        return features.clipped_action(self._spec, self._policy(outputs).sample_flat(noise))

    def _policy(self, outputs: tf.Tensor) -> Distribution:
        return over_vectors(outputs, self._sizes, _gaussian)

    def _by_root(self, samples: tf.Tensor) -> tf.Tensor:
        return tf.transpose(features.clipped_action(self._spec, samples), [1, 0, 2])


def _gaussian(mean: tf.Tensor, spread: tf.Tensor) -> Gaussian:
    """Outputs of zero make it wide and centred."""
    return Gaussian((1 + mean) / 2, _LOWEST_STD + (_HIGHEST_STD - _LOWEST_STD) * tf.sigmoid(spread))
