"""The representation function h, the dynamics function g and the prediction function f."""

import functools
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import seeding
from muzero_tf.agents.muzero.config import PaperConfig, Sizes
from muzero_tf.core.acting.history import History, network_inputs
from muzero_tf.envs import features
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks import layers, torsos
from muzero_tf.networks.custom_layers import CustomTorso

# The classes of the turn head, as the sign of the step's discount: the opponent moves next, the
# game has ended, or the same player moves again.
TURN_SIGNS = (-1.0, 0.0, 1.0)


class Blueprint(NamedTuple):
    """What each network is made from. Its weights are drawn from `rng`."""

    config: PaperConfig
    spec: EnvSpec
    sizes: Sizes
    rng: np.random.Generator

    @property
    def grid(self) -> tuple[int, int] | None:
        """The size of the observation's planes, if h reads any as such."""
        return None if self.config.network == "mlp" else self.spec.grid


class Representation(keras.Layer):
    """s_0 = h(o_1, ..., o_t)."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(name="representation")
        (config, spec, _, rng), grid = blueprint, blueprint.grid
        self._inputs = functools.partial(network_inputs, spec, grid=grid, with_actions=True)
        self.encoder = None
        if config.make_torso:
            self.encoder = CustomTorso(config.make_torso, rng, "own_torso")
        elif grid and config.network == "conv":
            self.encoder = torsos.ConvTorso(grid, config.hidden_size, rng, "convolutions")
        size = (config.hidden_size, config.num_blocks, rng, "torso")
        self.torso = (
            torsos.ResidualTorso(grid, *size) if grid and config.planar else torsos.MlpTorso(*size)
        )

    def call(self, frames: tuple[tf.Tensor, ...], actions: tf.Tensor, belief: Any) -> tf.Tensor:
        """The fields of a `History` to a hidden state."""
        inputs = self._inputs(History(frames, actions, belief))
        if self.encoder is not None:
            inputs = {"planes": None, "vector": self.encoder(**inputs)}
        return self.torso(**inputs)


class Dynamics(keras.Layer):
    """The state half of r_k, s_k = g(s_k-1, a_k)."""

    _ACTION_PLANES = 4

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(name="dynamics")
        config, spec, sizes, rng = blueprint
        self._encode, self._rng = functools.partial(features.action_as_vector, spec), rng
        self._num_features, self._planar = sizes.action, config.planar
        kernel_size = 3 if self._planar else 1
        self.blocks = [
            layers.ResidualBlock(config.hidden_size, kernel_size, rng, f"block_{i}")
            for i in range(config.num_blocks)
        ]
        self.action_context = layers.linear(config.hidden_size, 1, rng, "action_context")

    def build(self, state_shape: tuple[int, ...]) -> None:
        """On a grid, each action owns a few learned planes, which can mark where it acts."""
        if self._planar:
            self.action_planes = self.add_weight(
                shape=(self._num_features, *state_shape[1:3], self._ACTION_PLANES),
                initializer=keras.initializers.RandomNormal(0, 0.5, seeding.draw_seed(self._rng)),
                name="action_planes",
            )

    def call(self, state: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """A hidden state and `[B, ...]` actions to the next hidden state."""
        encoded = tf.cast(self._encode(action), self.compute_dtype)
        if self._planar:
            encoded = tf.tensordot(encoded, tf.cast(self.action_planes, encoded.dtype), 1)
        state = self.blocks[0](state, self.action_context(encoded))
        for block in self.blocks[1:]:
            state = block(state)
        return state


class Outcome(keras.Layer):
    """The reward half of g. In a game for two, it also predicts who moves next."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(name="outcome")
        config, spec, sizes, rng = blueprint
        self.neck = layers.Neck(config.head_size, config.planar, rng, "neck")
        self.reward = layers.output(sizes.reward, "reward")
        self.turn = layers.output(len(TURN_SIGNS), "turn") if spec.multiplayer else None

    def call(self, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | None]:
        """Logits: the reward's `[B, bins]`, and for two players the turn's `[B, 3]`."""
        hidden = self.neck(state)
        return self.reward(hidden), None if self.turn is None else self.turn(hidden)


class Prediction(keras.Layer):
    """p_k, v_k = f(s_k)."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(name="prediction")
        config, _, sizes, rng = blueprint
        self.neck = layers.Neck(config.head_size, config.planar, rng, "neck")
        self.policy = layers.output(sizes.policy, "policy")
        self.value = layers.output(sizes.value, "value")

    def call(self, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Policy logits `[B, A]` and value logits `[B, bins]`."""
        hidden = self.neck(state)
        return self.policy(hidden), self.value(hidden)
