"""Keeps every Discrete action in play: the model learns nothing of one that is never taken."""

from __future__ import annotations

import dataclasses

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions.deferred import Extension, base, tf
from muzero_tf.config.options import option
from muzero_tf.envs.spec import EnvSpec


@dataclasses.dataclass(frozen=True)
class ExplorationConfig(PaperConfig):
    """Two ways to try what the policy has given up on."""

    uniform_prior_share: float = option(
        0.0,
        "The share of the root's prior that is spread evenly over the legal actions, so that the "
        "search can always overturn the policy. It is read only for Discrete actions.",
        at_least=0,
        at_most=1,
    )
    random_move_share: float = option(
        0.0,
        "The share of the actors' moves that are random. It halves as --temperature does, and is "
        "read only for Discrete actions.",
        at_least=0,
        at_most=1,
    )


class Exploration(Extension):
    """Mixes a uniform policy into the root's prior, and into the actors' moves."""

    config: ExplorationConfig

    @staticmethod
    def is_on(config: ExplorationConfig, spec: EnvSpec) -> bool:
        return not spec.action_vector and bool(
            config.uniform_prior_share or config.random_move_share
        )

    def run_mcts(
        self, root: base.Root, step: base.ModelStep, settings: base.SearchSettings
    ) -> base.Result:
        if share := self.config.uniform_prior_share:
            legal = root.legal_actions
            prior = tf.nn.softmax(tf.where(legal, root.prior_logits, base.IMPOSSIBLE))
            count = tf.reduce_sum(tf.cast(legal, tf.float32), axis=1, keepdims=True)
            mixture = (1 - share) * prior + share / tf.maximum(count, 1.0)
            root = root._replace(prior_logits=tf.math.log(mixture))
        return super().run_mcts(root, step, settings)

    def select_action(
        self, result: base.Result, legal: tf.Tensor, exploration: tf.Tensor, seed: tf.Tensor
    ) -> tf.Tensor:
        action = super().select_action(result, legal, exploration, seed)
        if not self.config.random_move_share:
            return action
        shape = [legal.shape[0] or tf.shape(action)[0], 1 + legal.shape[1]]
        uniform = tf.random.stateless_uniform(shape, seed + 1)
        drawn = tf.argmax(tf.where(legal, uniform[:, 1:], -1.0), 1, tf.int32)
        return tf.where(uniform[:, 0] < exploration * self.config.random_move_share, drawn, action)
