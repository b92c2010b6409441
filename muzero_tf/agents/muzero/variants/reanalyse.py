"""Reanalyse (appendix H of the paper): searches stored positions again, with newer weights."""

import numpy as np
import tensorflow as tf

from muzero_tf import search
from muzero_tf.agents.muzero.mcts import Planner, SearchSettings
from muzero_tf.agents.muzero.model import Model
from muzero_tf.agents.muzero.targets import Batch
from muzero_tf.agents.muzero.variants.config import MuZeroConfig
from muzero_tf.core.acting.history import merge_leading_axes


def reanalyse(config: MuZeroConfig, planner: Planner, target: Model, batch: Batch) -> Batch:
    """Renews the targets of every unrolled state, for `--reanalyse_share` of a batch's rows.

    The search runs inside the train step. Its policy replaces the stored one. Its value is mixed
    into the n-step return, whose rewards were earned by an older policy.
    """
    size, states = batch.in_episode.shape
    count = max(round(config.reanalyse_share * size), 1)
    rows = np.arange(count) * size // count  # A batch comes sorted by its place in replay.
    seen = tf.nest.map_structure(lambda x: tf.gather(x, rows), batch.observations)
    legal = tf.reshape(tf.gather(batch.legal, rows), [count * states, -1])
    simulations = config.reanalyse_simulations or config.num_simulations
    settings = SearchSettings(simulations, batch.seeds[0], explore=1.0, boldness=1.0)
    result, candidates = planner.plan(target, merge_leading_axes(seen), legal, settings)

    def renewed(old: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
        new = tf.stop_gradient(tf.reshape(new, [count, *old.shape[1:]]))
        return tf.tensor_scatter_nd_update(old, rows[:, None], new)

    # Past an episode's end there is no state to search, and the stored target stands.
    weight = config.reanalyse_value_weight * tf.cast(batch.in_episode, tf.float32)
    change = renewed(batch.values, improved_value(result)) - batch.values
    return batch._replace(
        values=batch.values + weight * change,
        policies=renewed(batch.policies, result.action_weights),
        candidates=tf.nest.map_structure(renewed, batch.candidates, candidates),
    )


def improved_value(result: search.Result) -> tf.Tensor:
    """The mean Q under the search's policy. The root's mean would count Gumbel's losing tries."""
    weights = result.action_weights * tf.cast(result.visit_counts > 0, tf.float32)
    total = tf.reduce_sum(weights, axis=1)
    return tf.where(total > 0, tf.reduce_sum(weights * result.q_values, 1) / total, result.value)
