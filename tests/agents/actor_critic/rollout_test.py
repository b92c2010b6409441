"""The learner sees exactly what the policy saw."""

import numpy as np
import pytest
import tensorflow as tf

from muzero_tf.agents import registry
from muzero_tf.agents.actor_critic.rollout import states_seen
from muzero_tf.agents.actor_critic.running_sums import RunningSums
from muzero_tf.agents.appo.config import AppoConfig
from muzero_tf.agents.ppo.config import PpoConfig
from muzero_tf.core.acting.collector import Collector
from muzero_tf.replay.segment import side_by_side
from tests.agents.muzero.tiny import random_weights
from tests.envs.doubles import Clock, batch_of


@pytest.mark.parametrize("shared_torso", [False, True])
def test_an_unroll_repeats_the_outputs_of_acting_across_episodes_segments_and_actors(shared_torso):
    config = AppoConfig(history=2, lstm_size=4, hidden_size=8, shared_torso=shared_torso)
    policy = registry.make_agent(config, batch_of(Clock, 1).spec).make_policy()
    weights = {
        k: abs(v) if "variance" in k else v for k, v in random_weights(policy.networks).items()
    }
    collectors = [
        Collector(
            policy, batch_of(Clock, 3), PpoConfig(segment_steps=5), i, np.random.default_rng(i)
        )
        for i in (0, 1)
    ]
    for _ in range(3):
        segment = side_by_side([collector.collect(weights, 0).segment for collector in collectors])
        seen = tf.nest.map_structure(tf.constant, states_seen(segment))
        unrolled = policy.networks.unroll(seen).policy.numpy()[:, :-1].swapaxes(0, 1)
        np.testing.assert_allclose(unrolled, segment.recorded["policy"], atol=1e-4)
        # The seed, which is a Clock's first entry, tells whose last observation each is.
        seeds = segment.observation[0][:-1, :, 0]
        np.testing.assert_array_equal(segment.final_observation[0][:, 0], seeds[segment.truncated])
        np.testing.assert_array_equal(segment.final_memory[0][:, -1, 0], seeds[segment.truncated])
        np.testing.assert_array_equal(
            segment.terminal_observation[0][:, 0], seeds[segment.terminated]
        )


def test_sums_run_over_time_within_each_environment_of_each_source():
    sums, never = RunningSums(0.5), np.zeros((2, 2), bool)
    values = np.float32([[4, 0], [0, 8]])
    assert sums.extend(0, values, never).tolist() == [[4, 0], [2, 8]]
    assert sums.extend(1, values, never).tolist() == [[4, 0], [2, 8]]
    assert sums.extend(0, values, np.array([[0, 0], [1, 0]], bool)).tolist() == [[5, 4], [0, 10]]
