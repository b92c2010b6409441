"""Searches over drawn actions."""

import numpy as np
import tensorflow as tf
from gymnasium import spaces

from muzero_tf.agents.muzero.mcts import SearchSettings
from muzero_tf.envs.spec import EnvSpec
from tests.agents.muzero.tiny import VECTOR, random_policy, seen


def test_a_greedy_action_depends_on_no_row_batch_or_seed():
    spec = EnvSpec.of(VECTOR, spaces.Box(-1, 1, (2,)), False, players=1)
    policy = random_policy(spec, search="gumbel")

    def act(history, seed):
        settings = SearchSettings(8, tf.constant([seed, 0]))
        return policy.planner.plan(policy.model, history, None, settings).result.action.numpy()

    together = act(seen(3), 0)
    alone = act(tf.nest.map_structure(lambda x: x[2:], seen(3)), 1)
    np.testing.assert_allclose(together[2:], alone, atol=1e-5)
