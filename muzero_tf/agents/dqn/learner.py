"""Learning: sample n-step transitions, take a gradient step, move the target when it is due."""

import collections
import functools

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import ops, seeding
from muzero_tf.agents.dqn.config import DqnConfig
from muzero_tf.agents.dqn.loss import conservative_loss, huber, td_errors
from muzero_tf.agents.dqn.network import QNetwork
from muzero_tf.core.acting.history import History, network_inputs
from muzero_tf.core.contract import Metrics
from muzero_tf.core.learning.replay_learner import ReplayLearner, columns_for
from muzero_tf.core.learning.target_network import TargetUpdater
from muzero_tf.core.learning.train_step import (
    Optimized,
    TrainStep,
    require_finite,
)
from muzero_tf.core.learning.transitions import Transitions, gather_transitions
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.replay.buffer import Sample
from muzero_tf.replay.segment import Segment

_STACKS_SHOWN = 4
_LARGEST_REWARD = 1e5  # Units. The Huber loss bounds its gradient, and this its priority.


class DqnLearner(ReplayLearner):
    """The online and the target network, Adam and replay."""

    def __init__(
        self, config: DqnConfig, spec: EnvSpec, seed: int, strategy: tf.distribute.Strategy
    ) -> None:
        super().__init__(config, columns_for(spec, {}), seed, strategy)
        self._config, self._spec = config, spec
        rate = config.learning_rate
        schedule = functools.partial(
            ops.linear_decay,
            initial=rate,
            final=rate * config.learning_rate_floor,
            horizon=config.schedule_steps,
        )
        with strategy.scope():
            # One stream for both, so that they start from the same weights.
            self.online = QNetwork(config, spec, seeding.stream(seed, "init"))
            self.target = QNetwork(config, spec, seeding.stream(seed, "init"))
            self._optimizer = keras.optimizers.Adam(rate, name="adam")
            part = Optimized(self.online.trainable_variables, self._optimizer, schedule)
            self.train_step = TrainStep(strategy, self._loss, [part], max_norm=config.max_grad_norm)
        self._target_updater = TargetUpdater(
            self.target, self.online, config.tau, config.target_every_updates
        )
        self._track(self.online, self.target)
        self._layers = collections.defaultdict(list)  # By tag, places among the gradients.
        for i, variable in enumerate(self.train_step.variables):
            self._layers[f"gradient_norm/{variable.path.split('/')[-2]}"].append(i)
        self._last_seen: History | None = None

    def observe(self, segment: Segment) -> None:
        """Adds a segment to replay, and to the statistics."""
        super().observe(segment)
        if self.online.scales and self.target.scales:
            self.online.scales.observe(segment)
            self.target.scales.observe(segment, warn=False)

    def update(self, env_steps: int) -> Metrics:
        sample, places = self._sample()
        batch = self._rows(sample, self._rng)
        details, norms, rate = self.train_step.run(batch, places, env_steps)
        losses, errors, highest_q = details.reshape(-1, 3).T
        require_finite({"loss": losses, "gradient": norms})
        self._target_updater.update_if_due(int(self._optimizer.iterations.numpy()), len(places))
        if self._config.priority_alpha:
            self.replay.update_priorities(sample.ids, errors)
        self._last_update = {"batch/td_errors": errors, "batch/weights": sample.weights}
        self._last_seen = batch.before
        return {
            "loss/total": losses.mean(),
            "learner/highest_q": highest_q.mean(),
            **{tag: np.linalg.norm(norms[:, own], axis=1) for tag, own in self._layers.items()},
            **self.train_step.metrics(norms, rate),
        }

    def images(self) -> dict[str, np.ndarray]:
        """With `--log_frames`, a few stacks of the last batch, their planes side by side."""
        if not self._config.log_frames or self._last_seen is None:
            return {}
        seen = tf.nest.map_structure(lambda x: x[:_STACKS_SHOWN], self._last_seen)
        planes = network_inputs(self._spec, seen, self._spec.grid, with_actions=False)["planes"]
        return {"frames": np.concatenate(tf.unstack(planes, axis=-1), axis=2)[..., None]}

    def _rows(self, sample: Sample, _: np.random.Generator) -> Transitions:
        return gather_transitions(self.replay, sample, self._config)

    def _loss(self, batch: Transitions, env_steps: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        q, next_q = self.online.q_values(batch.before), self.target.q_values(batch.after)
        selector = self.online.q_values(batch.after) if self._config.double_q else next_q
        reward = batch.reward / self.online.reward_unit()
        if self._config.robust_scales:
            reward = tf.clip_by_value(reward, -_LARGEST_REWARD, _LARGEST_REWARD)
        outcome = reward, batch.discount, next_q, selector, batch.legal_after
        errors = td_errors(q, batch.action, *outcome)
        losses = batch.weights * huber(errors, self._config.huber_delta)
        if self._config.dataset:
            weight = self._config.conservatism * self._config.caution(env_steps)
            losses += weight * batch.weights * conservative_loss(q, batch.action)
        return tf.reduce_mean(losses), tf.stack(
            [losses, errors, tf.reduce_max(q, 1) * self.online.reward_unit()], axis=1
        )
