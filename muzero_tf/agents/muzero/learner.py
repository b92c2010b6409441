"""Learning: sample by priority, take a gradient step, write the priorities back."""

import functools
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import ops, seeding
from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.diagnostics import metrics
from muzero_tf.agents.muzero.targets import Batch
from muzero_tf.core.contract import Metrics
from muzero_tf.core.learning.replay_learner import ReplayLearner, columns_for
from muzero_tf.core.learning.train_step import Optimized, TrainStep
from muzero_tf.replay.buffer import Sample
from muzero_tf.replay.segment import Segment


class MuZeroLearner(ReplayLearner):
    """The state of the pseudocode's `train_network`: two models, the optimiser and replay."""

    def __init__(
        self, algorithm: metrics.Logged, seed: int, strategy: tf.distribute.Strategy
    ) -> None:
        self._algorithm, config = algorithm, algorithm.config
        super().__init__(config, columns_for(algorithm.spec, algorithm.columns()), seed, strategy)
        rate, floor = config.learning_rate, config.learning_rate * config.learning_rate_floor
        schedule = functools.partial(
            ops.exponential_decay, initial=rate, floor=floor, horizon=config.schedule_steps
        )
        with strategy.scope():
            # One stream for both, so that they start from the same weights.
            self.online = self.target = algorithm.make_model(seeding.stream(seed, "init"))
            if config.target_network:
                self.target = algorithm.make_model(seeding.stream(seed, "init"))
            self.train_step = TrainStep(
                strategy,
                self._loss,
                [Optimized(self.online.trainable_variables, _make_optimizer(config), schedule)],
                max_norm=config.max_grad_norm,
                clip_per_tensor=config.clip_per_tensor,
                after=self._move_target,
            )
        self._track(self.online, self.target)
        self._monitor = metrics.UpdateMonitor()

    def observe(self, segment: Segment) -> None:
        super().observe(segment)
        for model in [self.online] if self.target is self.online else [self.online, self.target]:
            self._algorithm.observe(model, segment, is_target=model is not self.online)

    def update(self, env_steps: int) -> Metrics:
        """The pseudocode's `update_weights`, `--updates_per_call` times."""
        sample, places = self._sample()
        window = self._algorithm.find_window(self.replay, sample, self._rng)
        rows, sample = self._algorithm.read_batch(window), window.sample
        (errors, unit, record), norms, rate = self.train_step.run(rows, places, env_steps)
        logged = self._monitor.check(record, norms)
        if self._algorithm.config.priority_alpha:
            self.replay.update_priorities(sample.ids, errors.ravel() / unit.max())
        self._last_update = metrics.histograms(record, sample, self.replay, norms)
        return logged | self.train_step.metrics(norms, rate)

    def _rows(self, sample: Sample, rng: np.random.Generator) -> Batch:
        return self._algorithm.read_batch(self._algorithm.find_window(self.replay, sample, rng))

    def _loss(self, batch: Batch, env_steps: tf.Tensor) -> tuple[tf.Tensor, Any]:
        algorithm = self._algorithm
        batch = batch._replace(extras=batch.extras | {"env_steps": env_steps})
        unrolled = algorithm.unroll(self.online, algorithm.make_targets(self.target, batch))
        terms = algorithm.loss_terms(unrolled, self.target)
        weighted = {name: term.weight * term.loss for name, term in terms.items()}
        total, logged = algorithm.total_loss(unrolled, weighted)
        errors, unit = algorithm.value_errors(unrolled)
        record = algorithm.record(unrolled, terms, total, logged)
        return tf.reduce_mean(batch.weights * total), (errors, unit[None], record)

    def _move_target(self) -> None:
        if self.target is not self.online:
            ops.soft_update(self.target.weights, self.online.weights, self._algorithm.config.tau)


def _make_optimizer(config: PaperConfig) -> keras.Optimizer:
    rate, decay = config.learning_rate, config.weight_decay
    if config.optimizer == "sgdw":
        return ops.SGDW(rate, config.momentum, weight_decay=decay)
    return keras.optimizers.AdamW(rate, decay, beta_1=config.momentum, name="adamw")
