"""Equation 1 of the paper, with the gradient scaling of its appendix G.

    l_t = sum over k of l_v(z, v) + l_p(pi, p) + l_r(u, r)

The optimiser decays the weights. Each loss here takes an `Unrolled`, and is `[B]`.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from muzero_tf import ops
from muzero_tf.agents.muzero.mcts import Planner
from muzero_tf.agents.muzero.model import LearnedModel
from muzero_tf.agents.muzero.networks import TURN_SIGNS
from muzero_tf.agents.muzero.targets import Batch

Tensors = dict[str, tf.Tensor]


@dataclasses.dataclass(frozen=True)
class Unrolled:
    """The model, unrolled for K steps from each of B positions."""

    model: LearnedModel
    target: LearnedModel
    batch: Batch
    states: list[tf.Tensor]  # K + 1 of `[B, ...]`.
    policy_logits: tf.Tensor  # `[B, K + 1, A]`
    value_logits: tf.Tensor  # `[B, K + 1, bins]`
    reward_logits: tf.Tensor | None  # `[B, K, bins]`, if K is not 0.
    turn_logits: tf.Tensor | None  # `[B, K, 3]`, in a game for two.

    def logged(self) -> dict[str, tf.Tensor]:
        """By tag, `[1]` figures to log beside the losses."""
        return {}


class Term(NamedTuple):
    """One part of the loss, and its coefficient."""

    name: str
    loss: Callable[[Any], tf.Tensor]
    weight: float = 1.0


def unroll(
    model: LearnedModel, target: LearnedModel, batch: Batch, g: Callable | None = None
) -> Unrolled:
    """Applies h, then g along the batch's actions, and f to every state."""
    states = [carried := model.training_state(batch.history, batch.seeds[0] - 1)]
    for action in tf.unstack(batch.actions, axis=1):
        states.append((g or model.dynamics)(carried, action))
        carried = ops.scale_gradient(states[-1], 0.5)  # The heads read the unscaled state.
    # Each head runs once, for all steps.
    outcome = model.outcome_logits(tf.concat(states[1:], 0)) if states[1:] else (None, None)
    logits = *model.prediction_logits(tf.concat(states, 0)), *outcome
    size = batch.actions.shape[0]
    policy, value, reward, turn = (x if x is None else by_position(x, size) for x in logits)
    return Unrolled(model, target, batch, states, policy, value, reward, turn)


def value_loss(unrolled: Unrolled) -> tf.Tensor:
    """l_v(z, v)."""
    z = unrolled.model.value_support.encode(unrolled.batch.values)
    log_v = tf.nn.log_softmax(unrolled.value_logits)
    return sum_over_unroll(cross_entropy(z, log_v, unrolled.batch.value_mask))


def policy_loss(planner: Planner, unrolled: Unrolled) -> tf.Tensor:
    """l_p(pi, p)."""
    batch = unrolled.batch
    log_p = planner.log_policy(unrolled.policy_logits, batch.candidates)
    return sum_over_unroll(cross_entropy(batch.policies, log_p, batch.in_episode))


def reward_loss(unrolled: Unrolled) -> tf.Tensor:
    """l_r(u, r)."""
    batch = unrolled.batch
    u = unrolled.model.reward_support.encode(batch.rewards[:, : batch.actions.shape[1]])
    return step_loss(u, unrolled.reward_logits, batch)


def turn_loss(unrolled: Unrolled) -> tf.Tensor:
    """On who moves next. The paper's games alternate, and these may also give extra turns."""
    batch = unrolled.batch
    signs = tf.sign(batch.discounts[:, : batch.actions.shape[1], None])
    return step_loss(tf.cast(signs == TURN_SIGNS, tf.float32), unrolled.turn_logits, batch)


def value_errors(unrolled: Unrolled) -> tf.Tensor:
    """v - z at the root, which gives a position its priority."""
    values = unrolled.model.value_support.decode(tf.nn.softmax(unrolled.value_logits))
    return values[:, 0] - unrolled.batch.values[:, 0]


def step_loss(targets: tf.Tensor, logits: tf.Tensor, batch: Batch) -> tf.Tensor:
    """The cross-entropy of `[B, K, classes]` predictions for the steps between the states."""
    losses = cross_entropy(targets, tf.nn.log_softmax(logits), batch.value_mask[:, :-1])
    return sum_over_unroll(from_step_one(losses))


def sum_over_unroll(losses: tf.Tensor) -> tf.Tensor:
    """`[B, K + 1]` to `[B]`. The gradient of each step but the root is scaled by 1 / K."""
    steps = max(losses.shape[1] - 1, 1)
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


@dataclasses.dataclass(frozen=True)
class Loss:
    """The whole of it.

    Attributes:
        terms: its parts.
        unroll: as the function of that name.
        total: from the weighted terms by name, their `[B]` sum and, by tag, more to log.
    """

    terms: list[Term]
    unroll: Callable[[LearnedModel, LearnedModel, Batch], Unrolled]
    total: Callable[[Unrolled, Tensors], tuple[tf.Tensor, Tensors]]
