"""A world model, and a model of the logged policy, which are fitted for an estimate alone.

The agent's own model would flatter a planner that has found its errors, and most agents have none.
"""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import ops
from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.lookahead.world_model import Outcome, WorldModel
from muzero_tf.compat.tracing import Compiled
from muzero_tf.core.acting.action_head import ActionHead
from muzero_tf.core.acting.history import Tensors
from muzero_tf.core.learning.next_values import Luck
from muzero_tf.envs import features
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks.distributions import Categorical
from muzero_tf.networks.torsos import Mlp
from muzero_tf.networks.value_heads import expanded
from muzero_tf.training.estimation.steps import Steps

MEMBERS = 4
_BATCH, _RATE = 128, 0.004
_FEWEST_UPDATES, _MOST_UPDATES = 1500, 5000
_SQUARED_WEIGHT = 30.0
_BINS = 16  # Of a quantity, for the model of the logged policy.


class Read(NamedTuple):
    """What the models make of N actions in N states.

    Attributes:
        features: `[N, F]` the members' last hidden layers.
        disagreement: `[N]` the mean variance of the members' outputs.
        doubt: `[N]` the deviation of their rewards.
        odds: `[N]` the least chance, over its entries, that the logged policy would do likewise.
        variety: `[N]` the most chance that it would not do what it does most often.
    """

    features: np.ndarray
    disagreement: np.ndarray
    doubt: np.ndarray
    odds: np.ndarray
    variety: np.ndarray


class Models:
    """Each member learns from its own resample of the episodes, so their spread shows the luck."""

    def __init__(self, steps: Steps, spec: EnvSpec, rng: np.random.Generator) -> None:
        self._spec, self._head = spec, ActionHead(spec)
        self._shift, self._unit = float(steps.reward.mean()), 2 * float(steps.reward.std()) or 1.0
        vectors = self._vector(steps.observation).numpy()
        is_number = np.concatenate([[not x.sizes] * x.input_size for x in spec.leaves])
        self._mean, deviation = is_number * vectors.mean(axis=0), vectors.std(axis=0)
        self._deviation = np.where(is_number & (deviation > 0), deviation, np.float32(1))
        self._sizes = (*self._head.sizes, *[_BINS] * self._head.quantities)

        self.world = WorldModel(LookaheadConfig(members=MEMBERS), spec, rng)
        for leaf, *pair in zip(self.world.leaves, steps.observation, steps.following, strict=True):
            leaf.observe(tf.constant(np.stack(pair)), tf.constant(~steps.terminated[None]))
        self._logged = Mlp([64, 64], sum(self._sizes), tf.nn.relu, None, rng, "logged_policy")
        first = self._inputs(tuple(x[:1] for x in steps.observation))
        self.world(first, features.action_as_vector(spec, steps.action[:1]))
        self._logged(first)
        self._fit(steps, rng)
        self.read, self.step = Compiled(self._read), Compiled(self._step)

    def _fit(self, steps: Steps, rng: np.random.Generator) -> None:
        variables = self.world.trainable_variables + self._logged.trainable_variables
        optimizer = keras.optimizers.Adam(_RATE)
        optimizer.build(variables)
        updates = int(np.clip(len(steps.reward) // 4, _FEWEST_UPDATES, _MOST_UPDATES))

        def update(now: Tensors, legal: tf.Tensor, action: tf.Tensor, real: Outcome) -> tf.Tensor:
            with tf.GradientTape() as tape:
                inputs, vector = self._inputs(now), features.action_as_vector(self._spec, action)
                losses = self.world.losses(inputs, vector, now, legal, real)
                # The likelihood writes a rare penalty off as noise, and a sum of rewards cannot.
                still = Luck(*[tf.zeros([inputs.shape[0], self.world.entries])] * 2)
                error = self.world.step(inputs, vector, now, still).reward - real.reward
                losses["squared"] = _SQUARED_WEIGHT * tf.square(error)
                surprise = -self._logged_policy(inputs).log_prob(self._binned(action))
                loss = tf.reduce_mean(surprise + tf.add_n(list(losses.values())))
            rate = ops.linear_decay(optimizer.iterations, _RATE, _RATE / 100, updates)
            optimizer.learning_rate.assign(rate)
            optimizer.apply(tape.gradient(loss, variables), variables)
            return loss

        count = len(steps.returns)
        times = rng.multinomial(count, [1 / count] * count, MEMBERS)[:, steps.episode]
        rows = np.hstack([rng.choice(len(x), (updates, _BATCH), p=x / x.sum()) for x in times])
        reward = ((steps.reward - self._shift) / self._unit).astype(np.float32)
        compiled, goes_on = Compiled(update), (~steps.terminated).astype(np.float32)
        for at in rows:
            now, following = (tuple(x[at] for x in y) for y in (steps.observation, steps.following))
            real = Outcome(following, reward[at], goes_on[at])
            compiled(now, steps.legal[at], steps.action[at], real)

    def _step(self, now: Tensors, action: tf.Tensor, luck: Luck) -> tuple[Outcome, tf.Tensor]:
        """The members take equal runs of the rows. Rewards are in the logs' own units."""
        vector = features.action_as_vector(self._spec, action)
        outcome = self.world.step(self._inputs(now), vector, now, luck)
        seen = tuple(map(tf.cast, outcome.observation, (x.dtype for x in self._spec.leaves)))
        logits = self.world.legal_logits(self._inputs(seen))
        legal = tf.ones([action.shape[0], self._spec.num_actions], tf.bool)
        legal = legal if logits is None else self._head.likely_mask(logits)
        return Outcome(seen, self._shift + self._unit * outcome.reward, outcome.goes_on), legal

    def _read(self, now: Tensors, action: tf.Tensor) -> Read:
        inputs = self._inputs(now)
        both = tf.concat([inputs, features.action_as_vector(self._spec, action)], axis=1)
        hidden = [member.features(both) for member in self.world.dynamics]
        outputs = [member.outputs(x) for member, x in zip(self.world.dynamics, hidden, strict=True)]
        odds = tf.exp(self._logged_policy(inputs).log_probabilities)  # [N, entries, bins]
        taken = tf.reduce_sum(odds * tf.one_hot(self._binned(action), odds.shape[2]), axis=2)
        # A steady quantity may lie on the edge of two bins, so neighbours count as one.
        is_quantity = np.arange(len(self._sizes)) >= len(self._head.sizes)
        usual = odds + np.float32(is_quantity[:, None]) * tf.pad(
            odds[..., 1:], [[0, 0]] * 2 + [[0, 1]]
        )
        reward = sum(leaf.outputs for leaf in self.world.leaves)  # Its place among the outputs.
        return Read(
            tf.concat(hidden, axis=1),
            tf.reduce_mean(tf.math.reduce_variance(tf.stack(outputs), axis=0), axis=1),
            self._unit * tf.math.reduce_std(expanded(tf.stack(outputs)[..., reward]), axis=0),
            tf.reduce_min(taken, axis=1),
            1 - tf.reduce_min(tf.reduce_max(usual, axis=2), axis=1),
        )

    def _logged_policy(self, inputs: tf.Tensor) -> Categorical:
        return Categorical(self._logged(inputs), self._sizes)

    def _binned(self, action: tf.Tensor) -> tf.Tensor:
        rows = tf.cast(tf.reshape(action, [action.shape[0], -1]), tf.float32)
        scale = np.array([1] * len(self._head.sizes) + [_BINS - 1e-3] * self._head.quantities, "f")
        return tf.cast(rows * scale, tf.int32)

    def _inputs(self, observation: Tensors) -> tf.Tensor:
        return tf.clip_by_value((self._vector(observation) - self._mean) / self._deviation, -10, 10)

    def _vector(self, observation: Tensors) -> tf.Tensor:
        return tf.concat(list(map(features.as_vector, self._spec.leaves, observation)), axis=1)
