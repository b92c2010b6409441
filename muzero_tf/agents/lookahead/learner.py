"""Learning: sample transitions, take a gradient step, and move the target network."""

import functools
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import ops, seeding
from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.lookahead.loss import Batch, Loss
from muzero_tf.agents.lookahead.networks import HORIZON, PLANS, UNPROVEN, Networks
from muzero_tf.core.acting.history import read_history
from muzero_tf.core.contract import Metrics
from muzero_tf.core.learning.replay_learner import ReplayLearner, columns_for
from muzero_tf.core.learning.train_step import Optimized, TrainStep, require_finite
from muzero_tf.core.learning.transitions import gather_transitions
from muzero_tf.envs.limits import Limits
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks.weights import Weights
from muzero_tf.replay.buffer import Sample
from muzero_tf.replay.segment import Segment
from muzero_tf.replay.table import Column

_MODEL_SPEED = 2.0  # The world model's targets stand still, so it can learn faster.


def replay_columns(config: LookaheadConfig, spec: EnvSpec) -> dict[str, Column]:
    """With limits, replay keeps the move that was `proposed` beside the one that was made."""
    names = ["action", "proposed"] if Limits.of(spec, config.limits) else ["action"]
    actions = dict.fromkeys(names, Column(spec.action_shape, spec.action_dtype))
    return columns_for(spec, actions, config.belief_size)


class LookaheadLearner(ReplayLearner):
    """The online and the target networks, AdamW and replay."""

    def __init__(
        self, config: LookaheadConfig, spec: EnvSpec, seed: int, strategy: tf.distribute.Strategy
    ) -> None:
        super().__init__(config, replay_columns(config, spec), seed, strategy)
        self._config = config
        with strategy.scope():
            # One stream for both, so that they start from the same weights.
            self.online = online = Networks(config, spec, seeding.stream(seed, "init"))
            self.target = Networks(config, spec, seeding.stream(seed, "init"))
            valuing = [online.encoder, online.critic, online.self_prediction, online.error_size]
            valuing.append(online.memory)
            parts = [self._part("critic", valuing), self._part("actor", [online.actor])]
            if online.world_model:
                parts.append(self._part("world_model", [online.world_model], _MODEL_SPEED))
            own = Loss(config, spec, online, self.target)
            loss = self._remembering(own, online.memory, config.td_steps)
            self.train_step = TrainStep(
                strategy, loss, parts, max_norm=config.max_grad_norm, after=self._after_update
            )
        self._track(online, self.target)

    def start_from(self, weights: Weights, flags: Mapping[str, Any]) -> None:
        """The new run has yet to prove its planner."""
        super().start_from({**weights, PLANS: np.array(0), HORIZON: np.array(UNPROVEN)}, flags)

    def observe(self, segment: Segment) -> None:
        """Adds a segment to replay, and to the statistics."""
        super().observe(segment)
        self.online.observe(segment, warn=True)
        self.target.observe(segment, warn=False)

    def update(self, env_steps: int) -> Metrics:
        sample, places = self._sample()
        details, norms, rate = self.train_step.run(
            self._batch(sample, self._rng), places, env_steps
        )
        require_finite({"loss": details.means["loss/total"], "gradient": norms})
        surprise = details.surprise.ravel()
        if self._config.priority_alpha:
            self.replay.update_priorities(sample.ids, surprise)
        self._last_update = {"batch/td_errors": surprise, "batch/weights": sample.weights}
        return details.means | self.train_step.metrics(norms, rate)

    def _rows(self, sample: Sample, rng: np.random.Generator) -> Batch:
        columns, (now, following) = self.replay.table.columns, self.replay.follow(sample.ids, 1)[0]
        return Batch(
            steps=gather_transitions(self.replay, sample, self._config),
            proposed=columns.get("proposed", columns["action"])[now],
            legal=columns["legal_actions"][now],
            reward=columns["reward"][now],
            goes_on=(~columns["terminated"][now]).astype(np.float32),
            following=read_history(self.replay, following, self._config),
            seeds=rng.integers(2**30, size=(len(now), 2), dtype=np.int32),
        )

    def _part(self, name: str, layers: Any, speed: float = 1.0) -> Optimized:
        config = self._config
        rate = speed * config.learning_rate
        schedule = functools.partial(
            ops.linear_decay,
            initial=rate,
            final=rate * config.learning_rate_floor,
            horizon=config.schedule_steps,
        )
        optimizer = keras.optimizers.AdamW(rate, config.weight_decay, name=f"adamw_{name}")
        variables = [x for layer in layers if layer for x in layer.trainable_variables]
        return Optimized(variables, optimizer, schedule)

    def _after_update(self) -> None:
        self.online.critic.normalize_weights()
        target, online = (
            [
                *networks.trainable_variables,
                *networks.critic.non_trainable_weights,
                *networks.encoder.non_trainable_weights,
            ]
            for networks in (self.target, self.online)
        )
        ops.soft_update(target, online, self._config.tau)
