"""The losses of the critic, the encoder, the actor and the world model. Each term is `[B]`."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf import ops
from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.lookahead.networks import Networks
from muzero_tf.agents.lookahead.world_model import Outcome
from muzero_tf.core.acting.history import History
from muzero_tf.core.learning.augmentation import augment
from muzero_tf.core.learning.transitions import Transitions
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks.batch_normalization import Statistics
from muzero_tf.networks.distributions import IMPOSSIBLE, Categorical
from muzero_tf.networks.value_heads import relative_error
from muzero_tf.ops import hashing

_ENTROPY_SHARE = 0.5  # Of the most that a choice among the compared categories could have.
_FIRST_ENTROPY, _LAST_ENTROPY = 0.0, -2.0  # Nats for each quantity, which spans 2.
_ENTROPY_STEPS = 30_000  # However long the run is. While moves are noisy, a body keeps falling.
_LARGEST_WEIGHT = 20.0  # Of one logged action.

Terms = dict[str, tf.Tensor]


class Batch(NamedTuple):
    """B steps. The critic learns from `--td_steps` of them on, and the models from each alone."""

    steps: Transitions
    # `[B, ...]` the action before any limits replaced it. The critic takes them as part of the
    # task, and so never values a move that is never made.
    proposed: tf.Tensor
    legal: tf.Tensor  # `[B, A]` the step's mask.
    reward: tf.Tensor  # `[B]` what it paid.
    goes_on: tf.Tensor  # `[B]` 0 if it ended the episode, and else 1.
    following: History  # What was seen next.
    seeds: tf.Tensor  # `[B, 2]` stateless. Each replica uses its first.


class Details(NamedTuple):
    """What an update reports.

    Attributes:
        means: `[1]` each, by tag.
        surprise: `[B]` the critic's error, as a multiple of the usual one.
    """

    means: Terms
    surprise: tf.Tensor


class Loss:
    """The sum of all terms. Only those of the critic and of self-prediction reach the encoder."""

    def __init__(
        self, config: LookaheadConfig, spec: EnvSpec, online: Networks, target: Networks
    ) -> None:
        self._config, self._spec, self._online, self._target = config, spec, online, target
        self._head = online.head

    def __call__(self, batch: Batch, env_steps: tf.Tensor) -> tuple[tf.Tensor, Details]:
        online, seed = self._online, batch.seeds[0]
        state = self._augmented_state(online, batch.steps.before, seed - 1)
        value, errors, hidden = self._critic(batch, state)
        surprise = tf.stop_gradient(tf.abs(errors)) / online.error_size.read()
        terms = {"value": value + online.error_size.loss(1 - surprise)}
        if online.self_prediction:
            terms |= self._self_prediction(batch, state, hidden)
        if online.world_model:
            terms |= self._world_model(batch)
        means = {name: tf.reduce_mean(batch.steps.weights * x) for name, x in terms.items()}

        # The actor needs less data than the critic does, as when its updates are delayed.
        half, state = tf.nest.map_structure(lambda x: x[::2], (batch, tf.stop_gradient(state)))
        means["policy"] = tf.reduce_mean(half.steps.weights * self._actor(half, state, env_steps))

        total = tf.add_n(list(means.values()))
        logged = {f"loss/{name}": x for name, x in (means | {"total": total}).items()}
        logged["learner/value_error"] = tf.reduce_mean(tf.abs(errors))
        return total, Details({tag: x[None] for tag, x in logged.items()}, surprise)

    def _critic(self, batch: Batch, state: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Q learns r + discount Q'(later, a), where the policy picks a.

        A maximum over Q itself would pick out its errors. A policy that climbs Q's gradient still
        finds them, so quantities get the lower of the two estimates.

        Returns:
            the loss, the first estimate's errors, and its hidden layer.
        """
        online, target, head, size = self._online, self._target, self._head, state.shape[0]
        later = target.encode(batch.steps.after)
        outputs = head.masked(target.actor(later), batch.steps.legal_after)
        categories, amounts = head.modes(outputs)
        if head.quantities:
            policy = head.gaussian(outputs)
            amounts = policy.sample(policy.training_noise(batch.seeds[0] + 1))
        present = state, online.critic_actions(batch.proposed[:, None])
        future = later, online.critic_actions(head.joined(categories, amounts)[:, None])
        if self._config.normalization == "batch":
            present = future = tuple(
                tf.concat(x, axis=0) for x in zip(present, future, strict=True)
            )
        future_outputs, _ = target.critic(*future, statistics=Statistics.BATCH, kept=np.s_[-size:])
        goal = online.value_head.target(
            batch.steps.reward / online.value_unit(),
            batch.steps.discount,
            future_outputs,
            lowest=head.quantities > 0,
        )
        present = tuple(tf.concat([x[:size], tf.stop_gradient(x[size:])], 0) for x in present)
        estimates, hidden = online.critic(
            *present, statistics=Statistics.TRACKED_BATCH, kept=np.s_[:size]
        )
        losses, errors = zip(
            *(
                online.value_head.loss(x, tf.stop_gradient(goal), online.error_size.read())
                for x in estimates
            ),
            strict=True,
        )
        return tf.add_n(losses) / len(losses), errors[0], hidden

    def _self_prediction(self, batch: Batch, state: tf.Tensor, hidden: tf.Tensor) -> Terms:
        online = self._online
        predicted, reward, ends = online.self_prediction(state, hidden)
        real = self._augmented_state(self._target, batch.following, batch.seeds[0] - 2)
        distance = tf.reduce_mean(tf.square(predicted - tf.stop_gradient(real)), axis=1)
        # No plan takes a value from this reward, so a rare, large one need not disturb it.
        error = relative_error(reward, batch.reward / online.reward_unit(), 1.0)
        ending = tf.nn.sigmoid_cross_entropy_with_logits(1 - batch.goes_on, ends)
        distance *= self._config.consistency_weight * self._config.has_encoder * batch.goes_on
        return {"consistency": distance + tf.square(error) / 2 + ending}

    def _world_model(self, batch: Batch) -> Terms:
        online, members = self._online, self._config.members
        now, following = (
            tuple(x[:, -1] for x in seen.frames) for seen in (batch.steps.before, batch.following)
        )
        real = Outcome(following, batch.reward / online.reward_unit(), batch.goes_on)
        rows = *online.model_inputs(batch.steps.before, batch.steps.action), now, batch.legal, real
        losses = online.world_model.losses(
            *tf.nest.map_structure(lambda x: tf.concat([x] * members, 0), rows)
        )
        return {k: tf.reduce_mean(tf.reshape(x, [members, -1]), axis=0) for k, x in losses.items()}

    def _actor(self, batch: Batch, state: tf.Tensor, env_steps: tf.Tensor) -> tf.Tensor:
        config, head = self._config, self._head
        unmasked = self._online.actor(state)
        outputs, loss = head.masked(unmasked, batch.legal), tf.zeros_like(batch.reward)
        if config.max_env_steps and head.sizes:
            loss += self._follow_q(state, outputs, batch.seeds[0] + 2)
        if config.max_env_steps and head.quantities:
            loss += self._climb_q(state, outputs, batch.seeds[0] + 3, env_steps)
        if config.dataset:  # Play takes over from the logs as `caution` falls.
            caution = config.caution(env_steps) if config.max_env_steps else 1.0
            cloning = self._keep_to_logs(state, outputs, batch.steps.action)
            loss = caution * cloning + (1 - caution) * loss
        if self._spec.masked:  # -log P(a legal action), so that `value` needs no mask.
            within, free = head.categorical(outputs), head.categorical(unmasked)
            loss += within.log_prob(within.mode()) - free.log_prob(within.mode())
        return loss

    def _follow_q(self, state: tf.Tensor, outputs: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """KL from softmax(Q / temperature) to the policy, over a few choices of categories."""
        head, temperature = self._head, self._online.actor.choice_temperature
        count = head.choice_count(self._config.num_sampled_actions)
        gumbel = hashing.gumbel([state.shape[0], *head.choice_noise_shape(count)], seed)
        categories, usable = head.choices(tf.stop_gradient(outputs), gumbel, count)
        amounts = head.modes(outputs)[1]
        amounts = None if amounts is None else tf.tile(amounts[:, None], [1, count, 1])
        levels = tf.stop_gradient(self._online.levels(state, head.joined(categories, amounts)))
        log_p = head.log_probs_of_choices(outputs, categories)
        improved, policy = (
            Categorical(tf.where(usable, x, IMPOSSIBLE))
            for x in (levels / temperature.read(), log_p)
        )
        most = tf.math.log(tf.maximum(tf.reduce_sum(tf.cast(usable, tf.float32), axis=1), 1))
        return improved.kl(policy) + temperature.loss(improved.entropy() - _ENTROPY_SHARE * most)

    def _climb_q(
        self, state: tf.Tensor, outputs: tf.Tensor, seed: tf.Tensor, env_steps: tf.Tensor
    ) -> tf.Tensor:
        """log pi(a) - Q(s, a) / temperature at a draw a, as in Soft Actor-Critic."""
        head, temperature = self._head, self._online.actor.amount_temperature
        policy, categories = head.gaussian(outputs), None
        if head.sizes:
            choice = head.categorical(outputs)
            categories = choice.sample(choice.training_noise(seed + 1))
        noise = policy.training_noise(seed)
        amounts, log_p = policy.sample(noise), policy.log_density(noise)
        with tf.GradientTape(watch_accessed_variables=False) as tape:  # Q's weights must not move.
            tape.watch(amounts)
            level = self._online.levels(
                state, head.joined(categories, amounts)[:, None], lowest=True
            )
        slope = tf.stop_gradient(tape.gradient(level, amounts))
        gain = tf.reduce_sum(slope * (amounts - tf.stop_gradient(amounts)), axis=1)
        steps = min(self._config.schedule_steps, _ENTROPY_STEPS)
        wanted = ops.linear_decay(env_steps, _FIRST_ENTROPY, _LAST_ENTROPY, steps)
        tuning = temperature.loss(-log_p / head.quantities - wanted)
        return 0.1 * (log_p - gain / temperature.read()) + tuning

    def _keep_to_logs(self, state: tf.Tensor, outputs: tf.Tensor, logged: tf.Tensor) -> tf.Tensor:
        """Clones logged actions, weighted by exp(advantage) (Nair et al., 2020).

        Q bootstraps from this policy, and so never from an action that the logs have not tried.
        An advantage counts in the usual error of Q, so that a guess cannot outweigh the logs.
        """
        online, head = self._online, self._head
        levels = tf.stop_gradient(online.levels(state, tf.stack([logged, head.mode(outputs)], 1)))
        advantage = (levels[:, 0] - levels[:, 1]) / online.error_size.read()
        return -tf.exp(tf.minimum(advantage, math.log(_LARGEST_WEIGHT))) * head.log_prob(
            outputs, logged
        )

    def _augmented_state(self, networks: Networks, history: History, seed: tf.Tensor) -> tf.Tensor:
        history, shift = networks.scales.standardize(history), self._config.augment_shift
        return networks.encoder(*augment(self._spec.leaves, history, seed, shift, 0.0))
