"""Ends an n-step return with the best action's worth, by one step of the model.

The value network gives the worth of all the old policies in replay. This gives that of the best
move now, so that an improvement spreads without waiting for replay to turn over.
"""

from __future__ import annotations

import dataclasses

import numpy as np

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions.deferred import Extension, base, tf
from muzero_tf.config.options import option
from muzero_tf.envs.spec import EnvSpec


@dataclasses.dataclass(frozen=True)
class GreedyBootstrapConfig(PaperConfig):
    """How many actions to compare."""

    bootstrap_actions: int = option(
        0,
        "Bootstrap from the best Q of so many of the policy's likeliest actions, by one step of "
        "the model. 0 bootstraps from the value network. It is read only for Discrete actions.",
        at_least=0,
    )


class GreedyBootstrap(Extension):
    """Bootstraps from the highest r + gamma v among the likeliest legal actions."""

    config: GreedyBootstrapConfig

    @staticmethod
    def is_on(config: GreedyBootstrapConfig, spec: EnvSpec) -> bool:
        return config.bootstrap_actions > 0 and not spec.action_vector

    def read_batch(self, window: base.Window) -> base.Batch:
        batch = super().read_batch(window)
        batch.extras["bootstrap_legal"] = window.replay.table.columns["legal_actions"][
            window.bootstrap
        ]
        return batch

    def action_values(self, model: base.Model, state: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """r + gamma v."""
        step = model.recurrent_inference(state, action)
        return step.reward + step.discount * step.value

    def bootstrap_value(
        self, target: base.Model, history: base.History, batch: base.Batch
    ) -> tf.Tensor:
        root, impossible = target.initial_inference(history), base.IMPOSSIBLE
        legal = tf.reshape(batch.extras["bootstrap_legal"], root.prior_logits.shape)
        count = min(self.config.bootstrap_actions, legal.shape[1])
        logits, actions = tf.math.top_k(tf.where(legal, root.prior_logits, impossible), count)
        q = self.action_values(target, tf.repeat(root.state, count, 0), tf.reshape(actions, [-1]))
        q = tf.reshape(q, [-1, count])
        return tf.reduce_max(tf.where(logits > impossible, q, -np.inf), axis=1)
