"""With afterstates, the policy for actions that hold both categories and quantities."""

from __future__ import annotations

from typing import Any

from muzero_tf.agents.muzero.extensions.afterstates import Afterstates
from muzero_tf.agents.muzero.extensions.deferred import base, tf
from muzero_tf.envs.spec import EnvSpec


class MixedActions(Afterstates):
    """The categories follow softmax(Q / temperature), and the quantities climb Q's gradient.

    Each kind has a temperature of its own. So every category stays in use, and the quantities that
    go with it go on being learned.
    """

    @staticmethod
    def is_on(config: Any, spec: EnvSpec) -> bool:
        return bool(
            config.afterstates and spec.action_vector and spec.action_vector.mixed_categories
        )

    def policy_loss(self, model: Any, state: tf.Tensor, batch: base.Batch) -> tf.Tensor:
        outputs = base.features.masked_policy(self.spec, model.policy(state), batch.extras["legal"])
        policy, seed = self.policy.distribution(outputs), batch.extras["seeds"][0] + 16
        count = self.config.num_sampled_actions

        # Candidates come from a flattened policy, and all take the likeliest quantities.
        flat = self.policy.distribution(outputs / 2).categories
        choices = flat.sample(flat.training_noise(seed, count))  # [K, B, categories]
        amounts = tf.tile(policy.quantities.mode()[None], [count, 1, 1])
        candidates = tf.transpose(policy.joined(choices, amounts), [1, 0, 2])
        q = tf.reduce_mean(model.q_outputs(model.afterstate(state, candidates)), axis=-1)
        same = tf.reduce_all(candidates[:, :, None] == candidates[:, None], axis=-1)  # [B, K, K]
        first = ~tf.reduce_any(same & (tf.range(count) < tf.range(count)[:, None]), axis=2)
        improved, tuning = self.improved_policy(model.choice_temperature, q, first)
        log_p = tf.where(first, tf.transpose(policy.categories.log_prob(choices)), base.IMPOSSIBLE)
        following = improved.kl(base.Categorical(log_p)) + tuning

        chosen = policy.categories.sample(policy.categories.training_noise(seed + 1))
        return following + self.climbing_loss(
            model, state, batch, policy.quantities, lambda drawn: policy.joined(chosen, drawn)
        )
