"""All of one agent's weights: its parts, put together."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from muzero_tf.agents.lookahead import value_heads
from muzero_tf.agents.lookahead.actor import ActionHead, Actor
from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.lookahead.critic import Critic
from muzero_tf.agents.lookahead.encoder import Encoder, SelfPrediction
from muzero_tf.agents.lookahead.layers import TunedScalar, expanded
from muzero_tf.agents.lookahead.world_model import Luck, Outcome, WorldModel
from muzero_tf.core.acting.history import History, Tensors, blank_history, network_inputs
from muzero_tf.core.learning.scales import Scales
from muzero_tf.envs import features
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.replay.segment import Segment

# The paths of the two weights that say how the agent acts. A run sets them when it closes.
# Until then they are 0 and `UNPROVEN`.
PLANS, HORIZON = "lookahead/plans", "lookahead/horizon"
UNPROVEN = -1

_REWARD_UNITS = 4.0  # Typical rewards, up to which a reward's output is about linear.
_FEWEST_VALUE_UNITS = 5.0  # Likewise for a value, where rewards are sparse.


class Networks(keras.Model):
    """A `History` here is always in the environment's units, and so are rewards and values.

    Attributes:
        self_prediction: None if there is no encoder to shape, and a world model for the reward.
        world_model: None with `--members=0`.
        error_size: the usual size of the critic's error, in levels.
        noise_seed: seeds the exploring noise that is kept from step to step.
    """

    def __init__(self, config: LookaheadConfig, spec: EnvSpec, rng: np.random.Generator) -> None:
        super().__init__(name="lookahead")
        self._spec, self.head = spec, ActionHead(spec)
        self._paid_steps = 1 / max(1 - config.discount, 1 / config.paid_steps)
        bins = config.value_points
        self.value_head = value_heads.Distribution(bins) if bins > 1 else value_heads.Mean()
        grid = spec.grid if config.network == "conv" else None
        self.scales = Scales(
            spec, grid, observations=config.robust_scales, warmup_steps=config.warmup_steps
        )
        seen = blank_history(spec, config.history)
        action = tf.zeros((1, *spec.action_shape), spec.action_dtype)
        self.encoder = Encoder(config, spec, rng)
        state = self.encode(seen)
        size = state.shape[1]
        self.actor = Actor(config, self.head, rng)
        width = size + features.action_size(spec)
        # The critic's action is scaled up, so that many features do not drown it.
        self._action_gain = max(1.5, 0.5 * math.sqrt(width / math.prod(spec.action_shape)))
        self.critic = Critic(config, width, rng)
        predicts = config.has_encoder or not config.members
        self.self_prediction: Any = SelfPrediction(size, rng) if predicts else None
        self.world_model: Any = WorldModel(config, spec, rng) if config.members else None
        self.error_size = TunedScalar(0.02, 1e-4, 1.0, "error_size")
        self.plans, self.horizon, self.noise_seed = (
            self.add_weight((), keras.initializers.Constant(x), "int32", trainable=False, name=name)
            for name, x in (
                ("plans", 0),
                ("horizon", UNPROVEN),
                ("noise_seed", int(rng.integers(2**23))),
            )
        )
        # The first calls make the remaining variables.
        self.actor(state)
        _, hidden = self.critic(*self.critic_inputs(state, action[:, None]))
        if self.self_prediction:
            self.self_prediction(state, hidden)
        if self.world_model:
            self.world_model(*self.model_inputs(seen, action))
        self.built = True

    def observe(self, segment: Segment, warn: bool) -> None:
        """Takes a segment into the running statistics."""
        self.scales.observe(segment, warn)
        if self.world_model:
            self.world_model.observe(segment)

    def reward_unit(self) -> tf.Tensor:
        """What a reward's output is sinh of."""
        return _REWARD_UNITS * self.scales.reward_unit.size

    def value_unit(self) -> tf.Tensor:
        """About the sum of the rewards within the horizon."""
        unit = self.scales.reward_unit
        return unit.size * tf.maximum(2 * self._paid_steps * unit.density, _FEWEST_VALUE_UNITS)

    def encode(self, history: History) -> tf.Tensor:
        """`[B, features]` states, as the actor and the critic read them."""
        return self.encoder(*self.scales.standardize(history))

    def flattened(self, history: History) -> tf.Tensor:
        """`[B, features]` states, as the world model reads them."""
        standardized = self.scales.standardize(history)
        return network_inputs(self._spec, standardized, None, with_actions=True)["vector"]

    def model_inputs(self, history: History, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """`[B, ...]` each, a state and an action as the world model reads them."""
        return self.flattened(history), features.action_as_vector(self._spec, action)

    def critic_inputs(self, state: tf.Tensor, actions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """A state and its `[B, C, ...]` actions as the critic reads them."""
        flat = features.action_as_vector(self._spec, tf.reshape(actions, [-1, *actions.shape[2:]]))
        return state, self._action_gain * tf.reshape(flat, [-1, actions.shape[1], flat.shape[1]])

    def levels(self, state: tf.Tensor, actions: tf.Tensor, lowest: bool = False) -> tf.Tensor:
        """`[B, C]` of Q, for `[B, C, ...]` actions: the mean of the estimates, or the `lowest`."""
        count = actions.shape[1]
        outputs, _ = self.critic(*self.critic_inputs(state, actions))
        first, second = map(self.value_head.level, outputs)
        return tf.reshape(
            tf.minimum(first, second) if lowest else (first + second) / 2, [-1, count]
        )

    def q_values(self, state: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """`[B, C]` discounted returns."""
        return self.value_unit() * expanded(self.levels(state, actions))

    def imaginable(self, observation: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        """Real steps in the types of imagined ones, whose bytes are floats."""
        return tf.nest.map_structure(
            lambda x: tf.cast(x, tf.float32) if x.dtype == tf.uint8 else x, (observation, memory)
        )

    def imagine(self, history: History, action: tf.Tensor, luck: Luck) -> Outcome:
        """One step of the world model, whose members take equal runs of the rows."""
        now = tuple(frames[:, -1] for frames in history.frames)
        outcome = self.world_model.step(*self.model_inputs(history, action), now, luck)
        return outcome._replace(reward=self.reward_unit() * outcome.reward)

    def imagined_mask(self, history: History) -> tf.Tensor | None:
        """`[N, A]` the actions that the model thinks legal, unless the task has no masks."""
        logits = self.world_model.legal_logits(self.flattened(history))
        return None if logits is None else self.head.likely_mask(logits)
