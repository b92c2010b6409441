"""Ends an n-step return with the best action's value, by one step of the model.

The value network gives the value of all the old policies in replay. This gives that of the best
move now, so that an improvement spreads without waiting for replay to turn over.
"""

import numpy as np
import tensorflow as tf

from muzero_tf.agents.muzero.model import LearnedModel
from muzero_tf.core.acting.history import History
from muzero_tf.networks.distributions import IMPOSSIBLE


def best_value(most: int, target: LearnedModel, history: History, legal: tf.Tensor) -> tf.Tensor:
    """The highest Q among so many of the likeliest legal actions."""
    root, count = target.initial_inference(history), min(most, legal.shape[1])
    logits, actions = tf.math.top_k(tf.where(legal, root.prior_logits, IMPOSSIBLE), count)
    q = target.action_value(tf.repeat(root.state, count, 0), tf.reshape(actions, [-1]))
    return tf.reduce_max(tf.where(logits > IMPOSSIBLE, tf.reshape(q, [-1, count]), -np.inf), axis=1)
