"""The joint loss of the reasoner, the planner and the value network."""

from typing import NamedTuple

import tensorflow as tf

from muzero_tf.agents.prima.config import PrimaConfig
from muzero_tf.agents.prima.grading import answer_losses, grade
from muzero_tf.agents.prima.networks import VALUE_SUPPORT, PrimaNetworks
from muzero_tf.agents.prima.operators import STEPS
from muzero_tf.agents.prima.reasoner import initial_predicates
from muzero_tf.agents.prima.replay import Searched
from muzero_tf.agents.prima.tasks import Answers, Instances


class Batch(NamedTuple):
    """B instances of one task.

    Attributes:
        instances: what is asked.
        searched: the stored episodes of the rows that have one.
        is_episode: `[B]` which rows those are. The others follow the planner as it is now.
        weights: `[B]` the importance weights.
        labels: the true answers.
        heads: `[B, tasks]` the weight of each task's head.
    """

    instances: Instances
    searched: Searched
    is_episode: tf.Tensor
    weights: tf.Tensor
    labels: Answers[tf.Tensor]
    heads: tf.Tensor


def improved_policy(logits: tf.Tensor, gains: tf.Tensor, scale: float) -> tf.Tensor:
    """sigmoid(logit + scale (Q_on - Q_off)): Gumbel MuZero's target, for each operator alone."""
    return tf.stop_gradient(tf.sigmoid(logits + scale * gains))


def prima_loss(
    networks: PrimaNetworks, config: PrimaConfig, batch: Batch
) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
    """The weighted sum of the three cross-entropies and, by name, `[B]` samples to log."""
    task, searched = batch.instances.task, batch.searched
    state = initial_predicates(batch.instances, networks.channels)
    policy = value = operators = tf.zeros(task.shape)
    departures, errors = tf.zeros(searched.plan.shape), []
    for step, layer in enumerate(networks.reasoner.steps):
        logits = networks.plan_logits(state, task, step)
        target = improved_policy(logits, searched.gains[:, step], config.gain_scale)
        policy += tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(target, logits), axis=1)
        predicted = networks.value_logits(state, task, step, departures)
        value += _value_loss(predicted, searched.returns[:, step])
        errors.append(VALUE_SUPPORT.decode(tf.nn.softmax(predicted)) - searched.returns[:, step])
        if step < STEPS - 1:
            # The search asks for the value of plans that are never played.
            probe = searched.probes[:, step]
            departed = departures + _departures(step, probe, logits)
            predicted = networks.value_logits(layer(state, probe), task, step + 1, departed)
            value += _value_loss(predicted, searched.probe_returns[:, step])
        chosen = tf.where(batch.is_episode[:, None], searched.plan[:, step], logits > 0)
        operators += tf.reduce_sum(tf.cast(chosen, tf.float32), axis=1)
        state, departures = layer(state, chosen), departures + _departures(step, chosen, logits)
    answers = networks.reasoner.answers(state)
    by_head, is_episode = (
        answer_losses(answers, batch.labels),
        tf.cast(batch.is_episode, tf.float32),
    )
    total = config.answer_loss_weight * tf.reduce_sum(batch.heads * by_head, axis=1)
    total += is_episode * (config.policy_loss_weight * policy + config.value_loss_weight * value)
    graded = grade(answers, batch.labels, task)
    return tf.reduce_mean(batch.weights * total), {
        "answer_loss": tf.gather(by_head, task, batch_dims=1),
        "accuracy": graded.accuracy,
        "wholly_right": graded.wholly_right,
        "operators": operators,
        "policy": policy,
        "value": value,
        "total": total,
        "value_error": tf.reduce_mean(tf.abs(errors), axis=0),
    }


def _value_loss(logits: tf.Tensor, returns: tf.Tensor) -> tf.Tensor:
    return -tf.reduce_sum(VALUE_SUPPORT.encode(returns) * tf.nn.log_softmax(logits), axis=1)


def _departures(step: int, chosen: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """`[B, STEPS, 10]`, with this step's choice less the planner's, and 0 at other steps."""
    difference = tf.cast(chosen, tf.float32) - tf.cast(logits > 0, tf.float32)
    return tf.one_hot(step, STEPS)[:, None] * difference[:, None]
