"""Learning: sample by priority, take a gradient step, write the priorities back."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import ops, seeding
from muzero_tf.agents.muzero import metrics
from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.loss import Loss, value_errors
from muzero_tf.agents.muzero.model import LearnedModel
from muzero_tf.agents.muzero.targets import Batch, Targets
from muzero_tf.core.contract import Metrics
from muzero_tf.core.learning.replay_learner import ReplayLearner
from muzero_tf.core.learning.train_step import Optimized, TrainStep
from muzero_tf.replay.buffer import Sample
from muzero_tf.replay.segment import Segment
from muzero_tf.replay.table import Column


class MuZeroLearner(ReplayLearner):
    """The state of the pseudocode's `train_network`: two models, the optimiser and replay."""

    def __init__(
        self,
        make_model: Callable[[np.random.Generator], LearnedModel],
        targets: Targets,
        loss: Loss,
        columns: Mapping[str, Column],
        seed: int,
        strategy: tf.distribute.Strategy,
    ) -> None:
        self._config = config = targets.config
        super().__init__(config, columns, seed, strategy)
        self._targets, self._loss, self._monitor = targets, loss, metrics.UpdateMonitor()
        rate, floor = config.learning_rate, config.learning_rate * config.learning_rate_floor
        schedule = functools.partial(
            ops.exponential_decay, initial=rate, floor=floor, horizon=config.schedule_steps
        )
        with strategy.scope():
            # One stream for both, so that they start from the same weights.
            self.online = self.target = make_model(seeding.stream(seed, "init"))
            if config.target_network:
                self.target = make_model(seeding.stream(seed, "init"))
            self.train_step = TrainStep(
                strategy,
                self._remembering(self.batch_loss, self.online.memory, targets.steps_ahead),
                [Optimized(self.online.trainable_variables, _make_optimizer(config), schedule)],
                max_norm=config.max_grad_norm,
                clip_per_tensor=config.clip_per_tensor,
                after=self._move_target,
            )
        self._track(self.online, self.target)

    def observe(self, segment: Segment) -> None:
        super().observe(segment)
        self.online.observe(segment, warn=True)
        if self.target is not self.online:
            self.target.observe(segment, warn=False)

    def update(self, env_steps: int) -> Metrics:
        """The pseudocode's `update_weights`, `--updates_per_call` times."""
        sample, places = self._sample()
        rows = self._batch(sample, self._rng)
        (errors, record), norms, rate = self.train_step.run(rows, places, env_steps)
        logged = self._monitor.check(record, norms)
        if self._config.priority_alpha:
            self.replay.update_priorities(sample.ids, errors.ravel())
        self._last_update = record.distributions | {
            "batch/weights": sample.weights,
            "batch/indices": sample.ids - self.replay.table.start,
            "norms/gradients": norms,
        }
        return logged | self.train_step.metrics(norms, rate)

    def batch_loss(self, batch: Batch, env_steps: tf.Tensor) -> tuple[tf.Tensor, Any]:
        """What is minimised, and beside it the priorities' errors and what is logged."""
        batch = self._targets.with_values(self.target, batch)
        unrolled = self._loss.unroll(self.online, self.target, batch)
        losses = {term.name: term.loss(unrolled) for term in self._loss.terms}
        weighted = {term.name: term.weight * losses[term.name] for term in self._loss.terms}
        total, logged = self._loss.total(unrolled, weighted)
        errors = value_errors(unrolled) / self.online.reward_unit()
        record = metrics.record(unrolled, losses, total, logged)
        return tf.reduce_mean(batch.weights * total), (errors, record)

    def _rows(self, sample: Sample, rng: np.random.Generator) -> Batch:
        return self._targets.read_batch(self.replay, sample, rng)

    def _move_target(self) -> None:
        if self.target is not self.online:
            ops.soft_update(self.target.weights, self.online.weights, self._config.tau)


def _make_optimizer(config: PaperConfig) -> keras.Optimizer:
    rate, decay = config.learning_rate, config.weight_decay
    if config.optimizer == "sgdw":
        return ops.SGDW(rate, config.momentum, weight_decay=decay)
    return keras.optimizers.AdamW(rate, decay, beta_1=config.momentum, name="adamw")
