"""Equation 1 of the paper, with the gradient scaling of its appendix G."""

from typing import Any, NamedTuple

import tensorflow as tf

from muzero_tf import ops
from muzero_tf.agents.muzero.model import LearnedModel
from muzero_tf.agents.muzero.networks import TURN_SIGNS
from muzero_tf.agents.muzero.targets import Batch


class Unrolled(NamedTuple):
    """The model, unrolled for K steps from each of B positions."""

    model: LearnedModel
    batch: Batch
    states: list[tf.Tensor]  # K + 1 of `[B, ...]`.
    all_states: tf.Tensor  # `[(K + 1) B, ...]`, so that each head runs once for all steps.
    policy_logits: tf.Tensor  # `[B, K + 1, A]`
    value_logits: tf.Tensor  # `[B, K + 1, bins]`
    outcome: dict[str, tf.Tensor]  # `[B, K, ...]` logits of the reward and of the turn.


class Term(NamedTuple):
    """One part of the loss: its `[B]` values, and its coefficient."""

    loss: tf.Tensor
    weight: float = 1.0


def loss_terms(unrolled: Unrolled, log_p: tf.Tensor, value_weight: float) -> dict[str, Term]:
    """l_t = sum over k of l_v(z, v) + l_p(pi, p) + l_r(u, r). The optimiser decays the weights."""
    model, batch = unrolled.model, unrolled.batch
    steps, mask = batch.actions.shape[1], batch.value_mask
    z = model.value_support.encode(batch.values)
    u = model.reward_support.encode(batch.rewards[:, :steps])
    l_v = cross_entropy(z, tf.nn.log_softmax(unrolled.value_logits), mask)
    l_p = cross_entropy(batch.policies, log_p, batch.in_episode)
    l_r = cross_entropy(u, tf.nn.log_softmax(unrolled.outcome["reward"]), mask[:, :-1])
    terms = {
        "value": Term(sum_over_unroll(l_v), value_weight),
        "policy": Term(sum_over_unroll(l_p)),
        "reward": Term(sum_over_unroll(from_step_one(l_r))),
    }
    if "turn" in unrolled.outcome:  # The paper's games alternate. These may also give extra turns.
        turns = tf.cast(tf.sign(batch.discounts[:, :steps, None]) == TURN_SIGNS, tf.float32)
        l_turn = cross_entropy(turns, tf.nn.log_softmax(unrolled.outcome["turn"]), mask[:, :-1])
        terms["turn"] = Term(sum_over_unroll(from_step_one(l_turn)))
    return terms


def unroll(model: LearnedModel, root: tf.Tensor, batch: Batch, g: Any) -> Unrolled:
    """Applies g along the batch's actions, and f to every state."""
    states, carried = [root], root
    for action in tf.unstack(batch.actions, axis=1):
        states.append(g(carried, action))
        carried = ops.scale_gradient(states[-1], 0.5)  # The heads read the unscaled state.
    all_states = tf.concat(states, 0)
    heads = (*model.prediction_logits(all_states), model.outcome_logits(tf.concat(states[1:], 0)))
    by_head = tf.nest.map_structure(lambda x: by_position(x, batch.actions.shape[0]), heads)
    return Unrolled(model, batch, states, all_states, *by_head)


def sum_over_unroll(losses: tf.Tensor) -> tf.Tensor:
    """`[B, K + 1]` to `[B]`. The gradient of each step but the root is scaled by 1 / K."""
    steps = losses.shape[1] - 1
    return losses[:, 0] + ops.scale_gradient(tf.reduce_sum(losses[:, 1:], axis=1), 1 / steps)


def cross_entropy(targets: tf.Tensor, log_probs: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Summed over the last axis, and 0 where `mask` is false."""
    return -tf.reduce_sum(targets * log_probs, axis=-1) * tf.cast(mask, tf.float32)


def from_step_one(losses: tf.Tensor) -> tf.Tensor:
    """`[B, K]` to `[B, K + 1]`, for a loss that the root does not have."""
    return tf.pad(losses, [[0, 0], [1, 0]])


def by_position(x: tf.Tensor, batch_size: int) -> tf.Tensor:
    """`[steps * B, N]` to `[B, steps, N]`."""
    return tf.transpose(tf.reshape(x, [-1, batch_size, x.shape[-1]]), [1, 0, 2])
