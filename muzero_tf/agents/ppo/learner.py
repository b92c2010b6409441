"""Learning: advantages once a segment, then epochs of clipped updates."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf import ops, seeding
from muzero_tf.agents.actor_critic import surrogate
from muzero_tf.agents.actor_critic.learner import ActorCriticLearner
from muzero_tf.agents.actor_critic.networks import ActorCritic, Seen, distribution
from muzero_tf.agents.actor_critic.rollout import Rollout
from muzero_tf.agents.actor_critic.running_sums import RunningSums
from muzero_tf.agents.ppo.config import PpoConfig
from muzero_tf.agents.ppo.self_play import advantages_by_player
from muzero_tf.core.acting.history import History
from muzero_tf.core.contract import Metrics
from muzero_tf.core.learning.distillation import Distillation, next_observations
from muzero_tf.core.learning.train_step import require_even_split
from muzero_tf.envs.spaces import Observation
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks.weights import VariableSet
from muzero_tf.replay.segment import Segment

_FIRST_SEGMENTS = 3


class Steps(NamedTuple):
    """N steps in any order. Every array has the leading axis N.

    Attributes:
        history: what was seen.
        legal_actions: its mask.
        action: what was done.
        behaviour: the policy's outputs at the time.
        advantages: `[N]`.
        value_targets: `[N, heads]`.
        next_observation: with the bonus, where the step led.
        magnet: with `--magnet_weight`, the magnet's outputs.
    """

    history: History
    legal_actions: np.ndarray
    action: np.ndarray
    behaviour: np.ndarray
    advantages: np.ndarray
    value_targets: np.ndarray
    next_observation: Any = ()
    magnet: Any = ()


class PpoLearner(ActorCriticLearner):
    """The networks, the optimiser and any magnet or bonus."""

    def __init__(
        self, config: PpoConfig, spec: EnvSpec, seed: int, strategy: tf.distribute.Strategy
    ) -> None:
        require_even_split(config.batch_size, "--batch_size", strategy)
        steps = min(config.batch_size, config.num_envs * config.segment_steps)
        require_even_split(steps, "--num_envs times --segment_steps", strategy)
        super().__init__(config, spec, seed, strategy)
        self._config = config
        groups = {"adam": (self.networks.trainable_variables, None)}
        if config.rnd:
            with strategy.scope():
                self.rnd = Distillation(config, spec, seeding.stream(seed, "rnd"))
            groups["rnd_adam"] = (self.rnd.predictor.trainable_variables, None)
            self._variables["rnd"] = VariableSet(self.rnd.variables)
            self._sums["bonus"] = RunningSums(config.intrinsic_discount)
            self._sums["episode_bonus"] = RunningSums(1.0)
            self._novelty = self._compile(self.rnd.observe)
            self._scale_bonus = self._compile(self._update_bonus_scale)
        if config.magnet_weight:
            with strategy.scope():
                self.magnet = ActorCritic(config, spec, seeding.stream(seed, "init"))
            self._variables["magnet"] = VariableSet(self.magnet.weights)
            self._compiled_magnet = self._compile(self._move_magnet)
        self._optimize(groups)
        self._compiled_unroll = self._compile(lambda seen: self.networks.unroll(seen).values)
        self._compiled_targets = self._compile(self._targets)

    def observe(self, segment: Segment) -> None:
        """Computes a segment's advantages, and queues its minibatches."""
        config, pay = self._config, segment.player_rewards
        if self._spec.multiplayer and pay is not None:  # The largest reward sets their scale.
            pay = pay.clip(-(limit := config.reward_clip or np.inf), limit).astype(np.float32)
            segment = segment._replace(reward=np.abs(pay).max(axis=2))
        rollout = self._rollout(segment)
        after: Observation = ()
        bonus = np.zeros_like(segment.reward)
        if config.rnd:
            after = next_observations(segment)
            errors = self._novelty(after).reshape(segment.reward.T.shape).T
            # The untrained policy is uniform, so this is random play. It sets the inputs' scale.
            # The errors of a predictor that is not learning yet must not set the bonus's.
            if self.rnd.frames_seen <= config.rnd_warmup_steps:
                return
            bonus, metrics = self._bonus(segment, errors)
            self._segment_metrics |= metrics
        by_player: Any = ()
        magnet: Any = ()
        if self._spec.multiplayer:
            values = self._compiled_unroll(rollout.seen)[..., 0].T
            pay /= self._segment_metrics["learner/reward_scale"]
            by_player = advantages_by_player(
                segment, pay, values, config.discount, config.gae_lambda
            )
        if config.magnet_weight:
            # At first it follows closely, or a short run would ship weights that are nearly new.
            segments = (
                self._updates / config.epochs / max(segment.reward.size // config.batch_size, 1)
            )
            tau = max(config.magnet_tau, _FIRST_SEGMENTS / (_FIRST_SEGMENTS + segments))
            magnet = self._compiled_magnet(rollout.seen, np.float32(tau))
        advantages, targets, explained = self._compiled_targets(rollout, bonus, by_player)
        self._segment_metrics["learner/explained_variance"] = explained
        seen = rollout.seen.history, rollout.seen.legal_actions
        by_step = *seen, rollout.action, rollout.behaviour, advantages, targets, (), magnet
        length, count = len(segment.reward), segment.reward.size
        flat = tf.nest.map_structure(lambda x: x[:, :length].reshape(count, *x.shape[2:]), by_step)
        self._enqueue(Steps(*flat)._replace(next_observation=after), config.batch_size)

    def _move_magnet(self, seen: Seen, tau: tf.Tensor) -> tf.Tensor:
        """Also gives it the newest normalisers. Returns its outputs."""
        magnet, online = self.magnet, self.networks
        ops.soft_update(magnet.trainable_weights, online.trainable_weights, tau)
        ops.soft_update(magnet.non_trainable_weights, online.non_trainable_weights, 1.0)
        return magnet.unroll(seen).policy

    def _bonus(self, segment: Segment, errors: np.ndarray) -> tuple[np.ndarray, Metrics]:
        """`[T, B]` errors over the deviation of their discounted sum, which ignores episodes."""
        sums = self._sums["bonus"].extend(segment.source, errors, np.zeros_like(segment.first))
        bonus = errors / (divisor := self._scale_bonus(sums))
        totals = self._sums["episode_bonus"].extend(segment.source, bonus, segment.first)
        ended = segment.terminated | segment.truncated
        return bonus, {
            "rnd/bonus": bonus.mean(),
            "rnd/divisor": divisor,
            "rnd/episode_bonus": totals[ended],
        }

    def _update_bonus_scale(self, sums: tf.Tensor) -> tf.Tensor:
        self.rnd.bonus_sums.update(sums)
        return self.rnd.bonus_sums.std()

    def _targets(
        self, rollout: Rollout, bonus: tf.Tensor, by_player: Any = ()
    ) -> tuple[tf.Tensor, ...]:
        """Advantages `[B, T]`, value targets `[B, T, heads]`, and the explained variance.

        In a game for several, `by_player` has the `[T, B]` advantages of the reward.
        """
        config, values = self._config, self.networks.unroll(rollout.seen).values
        transitions = rollout.transitions(values[..., 0], config.discount)
        by_head = [ops.generalized_advantages(**transitions, lambda_=config.gae_lambda)]
        by_head[0] = advantages = by_player if self._spec.multiplayer else by_head[0]
        if config.rnd:  # The intrinsic return runs on across the ends of episodes.
            v, discounts = (
                tf.transpose(values[..., 1]),
                tf.fill(bonus.shape, config.intrinsic_discount),
            )
            by_head.append(
                ops.generalized_advantages(bonus, discounts, v[:-1], v[1:], config.gae_lambda)
            )
            advantages = config.extrinsic_weight * by_head[0] + config.intrinsic_weight * by_head[1]
        if config.normalize_advantages:
            advantages = surrogate.standardized(advantages)
        targets = values[:, :-1] + tf.transpose(tf.stack(by_head))
        explained = surrogate.explained_variance(values[:, :-1, 0], targets[..., 0])
        return tf.transpose(advantages), targets, explained

    def _loss(self, batch: Steps, env_steps: tf.Tensor) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        config, size = self._config, batch.advantages.shape[0]
        outputs = self.networks.infer(batch.history, batch.legal_actions, tf.zeros((size, 0)))
        policy, behaviour = (distribution(self._spec, x) for x in (outputs.policy, batch.behaviour))
        ratio = tf.exp(policy.log_prob(batch.action) - behaviour.log_prob(batch.action))
        value_losses = tf.square(outputs.values - batch.value_targets) / 2
        logged = {
            "loss/policy": surrogate.clipped_surrogate(ratio, batch.advantages, config.clip_ratio),
            "loss/value": value_losses[:, 0],
            "learner/entropy": policy.entropy(),
            "learner/kl": behaviour.kl(policy),
            "learner/clip_share": tf.cast(tf.abs(ratio - 1) > config.clip_ratio, tf.float32),
        }
        loss = tf.reduce_mean(
            logged["loss/policy"]
            + config.value_loss_weight * tf.reduce_sum(value_losses, axis=1)
            - self._entropy_weight(env_steps) * logged["learner/entropy"]
            + config.kl_weight * logged["learner/kl"]
        )
        if config.magnet_weight:  # Magnetic mirror descent (Sokota et al., 2023).
            logged["learner/magnet_kl"] = policy.kl(distribution(self._spec, batch.magnet))
            loss += config.magnet_weight * tf.reduce_mean(logged["learner/magnet_kl"])
        if config.rnd:  # A minibatch is shuffled, so its first rows are a random share.
            share = max(round(config.rnd_train_share * size), 1)
            errors = self.rnd.errors(tuple(leaf[:share] for leaf in batch.next_observation))
            logged |= {"loss/intrinsic_value": value_losses[:, 1], "loss/predictor": errors}
            loss += tf.reduce_mean(errors)
        return loss, logged | {"loss/total": loss[None]}
