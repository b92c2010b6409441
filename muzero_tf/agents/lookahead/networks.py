"""All of one agent's weights: its parts, put together."""

import math
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from muzero_tf.agents.lookahead import board
from muzero_tf.agents.lookahead.actor import Actor
from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.lookahead.critic import Critic
from muzero_tf.agents.lookahead.encoder import Encoder, SelfPrediction
from muzero_tf.agents.lookahead.world_model import WorldModel
from muzero_tf.core.acting.action_head import ActionHead
from muzero_tf.core.acting.history import (
    History,
    Tensors,
    blank_history,
    network_inputs,
    recall,
    remember,
)
from muzero_tf.core.learning.memory import Memory
from muzero_tf.core.learning.next_values import Luck
from muzero_tf.core.learning.scales import Scales
from muzero_tf.envs import features
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks import value_heads
from muzero_tf.networks.boards import Cells
from muzero_tf.networks.layers import TunedScalar
from muzero_tf.replay.segment import Segment

# The paths of the two weights that say how the agent acts. A run sets them when it closes.
# Until then they are 0 and `UNPROVEN`.
PLANS, HORIZON = "lookahead/plans", "lookahead/horizon"
UNPROVEN = -1

_REWARD_UNITS = 4.0  # Typical rewards, up to which a reward's output is about linear.
_FEWEST_VALUE_UNITS = 5.0  # Likewise for a value, where rewards are sparse.


class State(NamedTuple):
    """N states, real or imagined."""

    observation: Tensors  # `[N, ...]` per leaf, in the environment's units.
    memory: Tensors  # The steps before, with `--history`, and the belief, with `--memory`.
    features: tf.Tensor  # `[N, features]`, as the actor and the critic read them.
    policy: tf.Tensor  # `[N, outputs]` of the actor, within the mask.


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
        self.value_head: value_heads.ValueHead = (
            value_heads.Distribution(bins) if bins > 1 else value_heads.Mean()
        )
        grid = None if config.network == "mlp" else spec.grid
        scaled = config.robust_scales and not config.cell_values
        self.scales = Scales(spec, grid, observations=scaled, warmup=config.warmup_steps)
        seen = blank_history(spec, config)
        action = tf.zeros((1, *spec.action_shape), spec.action_dtype)
        self._is_board = config.cell_values > 0
        self.memory = None
        if config.memory:
            self.memory = Memory(config, spec, grid, self.scales.standardize, rng)
        self.encoder = Cells(config.cell_values) if self._is_board else Encoder(config, spec, rng)
        state = self.encode(seen)
        self.self_prediction: Any = None
        if self._is_board:
            self._action_gain = 1.0
            self.world_model: Any = board.BoardModel(config, spec, self.encoder, rng)
            self.critic: Any = board.BoardCritic(
                config, spec, self.world_model, self._reward_share, rng
            )
            self.actor: Any = board.GreedyActor(spec, self.world_model, self.levels)
        else:
            self.actor = Actor(config, self.head, rng)
            width = state.shape[1] + features.action_size(spec)
            # The critic's action is scaled up, so that many features do not drown it.
            self._action_gain = max(1.5, 0.5 * math.sqrt(width / math.prod(spec.action_shape)))
            self.critic = Critic(config, width, rng)
            if config.has_encoder or not config.members:
                self.self_prediction = SelfPrediction(state.shape[1], rng)
            self.world_model = WorldModel(config, spec, rng) if config.members else None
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
        if self.world_model:
            self.world_model(*self.model_inputs(seen, action))
        _, hidden = self.critic(state, self.critic_actions(action[:, None]))
        self.actor(state)
        if self.self_prediction:
            self.self_prediction(state, hidden)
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
        if self._is_board:
            return self.encode(history)
        standardized = self.scales.standardize(history)
        return network_inputs(self._spec, standardized, None, with_actions=True)["vector"]

    def model_inputs(self, history: History, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """`[B, ...]` each, a state and an action as the world model reads them."""
        return self.flattened(history), features.action_as_vector(self._spec, action)

    def critic_actions(self, actions: tf.Tensor) -> tf.Tensor:
        """`[B, C, ...]` actions as the critic reads them."""
        flat = features.action_as_vector(self._spec, tf.reshape(actions, [-1, *actions.shape[2:]]))
        return self._action_gain * tf.reshape(flat, [-1, actions.shape[1], flat.shape[1]])

    def levels(self, state: tf.Tensor, actions: tf.Tensor, lowest: bool = False) -> tf.Tensor:
        """`[B, C]` of Q, for `[B, C, ...]` actions: the mean of the estimates, or the `lowest`."""
        count = actions.shape[1]
        outputs, _ = self.critic(state, self.critic_actions(actions))
        first, second = map(self.value_head.level, outputs)
        return tf.reshape(
            tf.minimum(first, second) if lowest else (first + second) / 2, [-1, count]
        )

    def q_values(self, state: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """`[B, C]` discounted returns."""
        return self.value_unit() * value_heads.expanded(self.levels(state, actions))

    def value(self, state: State) -> tf.Tensor:
        """`[N]` Q of the policy's own action."""
        return self.q_values(state.features, self.head.mode(state.policy)[:, None])[:, 0]

    def root(self, observation: Tensors, legal: tf.Tensor | None, memory: Tensors) -> State:
        """What is made of `[N, ...]` observations, and of their masks if there are any."""
        state = self.encode(recall(observation, memory))
        return State(observation, memory, state, self.head.masked(self.actor(state), legal))

    def memory_after(self, state: State, action: tf.Tensor) -> Tensors:
        """That of the next state."""
        return remember(recall(state.observation, state.memory), action, self.memory)

    def step(
        self, state: State, action: tf.Tensor, luck: Luck
    ) -> tuple[State, tf.Tensor, tf.Tensor]:
        """One imagined step, its reward, and the chance that the episode goes on.

        The members take equal runs of the rows. Bytes must have been made floats, by `imaginable`.
        """
        inputs = self.model_inputs(recall(state.observation, state.memory), action)
        outcome = self.world_model.step(*inputs, state.observation, luck)
        seen, memory = outcome.observation, self.memory_after(state, action)
        logits = self.world_model.legal_logits(self.flattened(recall(seen, memory)))
        legal = None if logits is None else self.head.likely_mask(logits)
        return self.root(seen, legal, memory), self.reward_unit() * outcome.reward, outcome.goes_on

    def _reward_share(self) -> tf.Tensor:
        return self.reward_unit() / self.value_unit()


def imaginable(state: State, copies: int) -> State:
    """So many copies of each real state, side by side, in the types of an imagined one."""

    def copied(x: tf.Tensor) -> tf.Tensor:
        return repeated(tf.cast(x, tf.float32) if x.dtype == tf.uint8 else x, copies)

    return tf.nest.map_structure(copied, state)


def repeated(x: tf.Tensor, count: int) -> tf.Tensor:
    """`[B, ...]` to `[B * count, ...]`, with the copies of a row side by side."""
    shape = x.shape[1:].as_list()
    rows = tf.reshape(x, [-1, 1, math.prod(shape)])
    return tf.reshape(tf.tile(rows, [1, count, 1]), [-1, *shape])
