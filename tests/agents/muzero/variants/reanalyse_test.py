"""Reanalyse, on a model whose rewards are known."""

import numpy as np
import tensorflow as tf

from muzero_tf import search
from muzero_tf.agents.muzero.targets import Batch
from muzero_tf.core.acting.history import History
from tests.agents.muzero.tiny import tiny_agent


class PaysTheAction:
    """Action a pays a times the observation, and ends the episode."""

    def initial_inference(self, history):
        state = history.frames[0][:, -1]
        return search.Root(state, tf.zeros((state.shape[0], 3)), 0 * state)

    def search_step(self):
        return self.recurrent_inference

    def recurrent_inference(self, state, action):
        reward = state * tf.cast(action, tf.float32)
        return search.Step(state, reward, 0 * state, tf.zeros((state.shape[0], 3)), 0 * state)


def test_a_share_of_the_batch_gets_the_policy_and_value_of_a_new_search():
    agent = tiny_agent(search="gumbel", reanalyse_share=0.5, reanalyse_value_weight=0.5)
    legal = np.ones((2, 3, 3), bool)
    legal[0, 1, 2] = False
    seen = History((tf.constant([[[1.0], [3.0], [5.0]]] * 2),), tf.zeros((2, 3, 0)))
    batch = Batch(*[None] * 11)._replace(
        bootstrap=seen,
        rewards=tf.fill((2, 4), 10.0),  # Every n-step return is 10.
        discounts=tf.zeros((2, 4)),
        policies=tf.one_hot(tf.zeros((2, 3), tf.int32), 3),
        in_episode=tf.constant([[True, True, False]] * 2),
        value_mask=tf.ones((2, 3), tf.bool),
        observations=seen,
        legal=tf.constant(legal),
        seeds=tf.constant([[0, 1]] * 2),
    )
    renewed = tf.function(lambda: agent.targets.with_values(PaysTheAction(), batch))()
    assert np.argmax(renewed.policies, axis=-1)[:, :2].tolist() == [[2, 1], [0, 0]]
    assert renewed.policies[0, 1, 2] == 0
    np.testing.assert_allclose(renewed.values, [[6, 6.5, 10], [10, 10, 10]], atol=0.05)
