"""Searches that widen or narrow the Discrete actions in play. Each wraps another search.

The model learns nothing of an action that is never taken.
"""

import math

import tensorflow as tf

from muzero_tf.agents.muzero.mcts import Search, SearchSettings
from muzero_tf.agents.muzero.model import SearchStep
from muzero_tf.networks.distributions import IMPOSSIBLE
from muzero_tf.search import Result, Root

_LEAST_ODDS = 0.3  # Against the likeliest action, as in BCQ (Fujimoto et al., 2019).


def uniform_prior(
    search: Search, share: float, root: Root, step: SearchStep, settings: SearchSettings
) -> Result:
    """Spreads a share of the root's prior evenly, so that the search can overturn the policy."""
    prior = tf.nn.softmax(tf.where(root.legal_actions, root.prior_logits, IMPOSSIBLE))
    count = tf.reduce_sum(tf.cast(root.legal_actions, tf.float32), axis=1, keepdims=True)
    mixture = (1 - share) * prior + share / tf.maximum(count, 1.0)
    return search(root._replace(prior_logits=tf.math.log(mixture)), step, settings)


def random_moves(
    search: Search, share: float, root: Root, step: SearchStep, settings: SearchSettings
) -> Result:
    """An actor plays a random legal move that often, and less often as its temperature falls."""
    result, (size, count) = search(root, step, settings), root.prior_logits.shape
    if not tf.is_tensor(settings.boldness):  # It is no actor's search.
        return result
    uniform = tf.random.stateless_uniform([size, 1 + count], settings.seed + 1)
    drawn = tf.argmax(tf.where(root.legal_actions, uniform[:, 1:], -1.0), 1, tf.int32)
    is_random = uniform[:, 0] < settings.boldness * share
    return result._replace(action=tf.where(is_random, drawn, result.action))


def within_logs(search: Search, root: Root, step: SearchStep, settings: SearchSettings) -> Result:
    """On logs alone, it looks only at the actions that the policy learned from them."""
    logits = tf.where(root.legal_actions, root.prior_logits, IMPOSSIBLE)
    likely = logits >= tf.reduce_max(logits, 1, keepdims=True) + math.log(_LEAST_ODDS)
    return search(root._replace(legal_actions=likely), step, settings)
