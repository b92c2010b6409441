"""`--cell_values`: a world model, a critic and an actor for a board with a few values a cell.

Q is the predicted reward plus the value of the predicted board. So all actions share one value
function, as in the afterstate learning of Szubert and Jaskowski (2014), and no policy is needed.
"""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from muzero_tf.agents.lookahead.actor import TEMPERATURES
from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.lookahead.world_model import Outcome
from muzero_tf.config.options import as_text
from muzero_tf.core.acting.history import Tensors
from muzero_tf.core.learning.next_values import Luck
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError
from muzero_tf.networks.boards import BoardAfterstate, Cells, LineReader
from muzero_tf.networks.distributions import Categorical
from muzero_tf.networks.layers import TunedScalar
from muzero_tf.networks.value_heads import MEAN_GAIN, expanded, relative_error
from muzero_tf.ops import portable
from muzero_tf.replay.segment import Segment

_VALUE_GAIN = 0.05  # It keeps the optimiser's jitter small beside the gaps between actions.
_RULED_OUT = 1e4  # What an action's logit loses if it is predicted to be illegal.
_NEEDED = dict(
    memory=False,
    history=0,
    torso="",
    augment_shift=0,
    members=1,
    value_points=1,
    normalization="layer",
)


def check(config: LookaheadConfig, spec: EnvSpec) -> None:
    """Raises `UserError` unless the environment and the other flags suit a board."""
    board, *others = spec.leaves[: -1 if spec.game else None]
    if others or len(board.shape) != 2 or not board.grid or spec.action_vector:
        raise UserError(
            "--cell_values needs Discrete actions, and an observation that is one array with two "
            f"axes. This environment has: {spec}"
        )
    if unfit := [f"--{k}={as_text(x)}" for k, x in _NEEDED.items() if getattr(config, k) != x]:
        raise UserError(f"--cell_values needs {' and '.join(unfit)}.")


class BoardModel(keras.Layer):
    """Has the methods of a `WorldModel`. Its `inputs` are one-hot cells."""

    def __init__(
        self, config: LookaheadConfig, spec: EnvSpec, cells: Cells, rng: np.random.Generator
    ) -> None:
        super().__init__(name="world_model")
        assert spec.grid
        self.entries, self._weight = math.prod(spec.grid), config.consistency_weight
        self._by_cell, self.cells = [-1, self.entries, config.cell_values], cells
        self.afterstate = BoardAfterstate(spec.grid, config.cell_values, config.hidden_size, rng)
        self.legality = LineReader(spec.grid, config.head_size // 2, spec.num_actions, rng, "legal")

    def call(self, inputs: tf.Tensor, action: tf.Tensor) -> list[tf.Tensor]:
        """Runs both networks once, which makes their variables."""
        return [self.afterstate(inputs, action[:, None]), self.legality(inputs)]

    def predict(self, inputs: tf.Tensor, actions: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """For `[B, C, A]` actions: `[B C, cells, values]` logits, the reward's and the end's."""
        outputs = tf.reshape(self.afterstate(inputs, actions), [-1, inputs.shape[1] + 2])
        return tf.reshape(outputs[:, :-2], self._by_cell), outputs[:, -2], outputs[:, -1]

    def observe(self, segment: Segment) -> None:
        self.cells.observe(segment.observation[0])

    def step(self, inputs: tf.Tensor, action: tf.Tensor, now: Tensors, luck: Luck) -> Outcome:
        logits, reward, ends = self.predict(inputs, action[:, None])
        board = tf.gather(self.cells.numbers, Categorical(logits).quantile(luck.uniform))
        seen = tf.reshape(board, [-1, *now[0].shape[1:]]), *now[1:]
        return Outcome(seen, expanded(reward), tf.sigmoid(-ends))

    def seen_ranges(self) -> list[tf.Tensor]:
        ends = tf.reduce_min(self.cells.numbers), tf.reduce_max(self.cells.numbers), True
        return [tf.fill([self.entries], x) for x in ends]

    def legal_logits(self, inputs: tf.Tensor) -> tf.Tensor:
        return self.legality(inputs)

    def losses(
        self, inputs: tf.Tensor, action: tf.Tensor, now: Tensors, legal: tf.Tensor, real: Outcome
    ) -> dict[str, tf.Tensor]:
        logits, reward, ends = self.predict(inputs, action[:, None])
        cells = tf.reshape(self.cells((real.observation[0][:, None],)), self._by_cell)
        surprise = -tf.reduce_sum(cells * tf.nn.log_softmax(logits), axis=(1, 2)) / self.entries
        cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits
        mask = cross_entropy(tf.cast(legal, tf.float32), self.legality(inputs))
        return {
            "observation": self._weight * real.goes_on * surprise,
            "reward": tf.square(relative_error(reward, real.reward, 1.0)) / 2,
            "termination": cross_entropy(1 - real.goes_on, ends),
            "mask": tf.reduce_mean(mask, axis=1),
        }


class BoardCritic(keras.Layer):
    """Its errors train the value of a board, and leave the prediction as it is.

    `reward_share` gives the unit of rewards, as a share of that of values.
    """

    def __init__(
        self,
        config: LookaheadConfig,
        spec: EnvSpec,
        model: BoardModel,
        reward_share: Callable[[], tf.Tensor],
        rng: np.random.Generator,
    ) -> None:
        super().__init__(name="critic")
        assert spec.grid
        self._predict, self._reward_share = model.predict, reward_share
        self.value = LineReader(spec.grid, config.head_size, 1, rng, "value")

    def call(self, state: tf.Tensor, actions: tf.Tensor, **_: Any) -> tuple[list[tf.Tensor], Any]:
        """As `Critic`, whose two estimates are here the same. It has no hidden layer to give."""
        logits, reward = map(tf.stop_gradient, self._predict(state, actions)[:2])
        board = tf.reshape(tf.nn.softmax(logits), [-1, state.shape[1]])
        q = self._reward_share() * expanded(reward[:, None])
        q += expanded(_VALUE_GAIN * self.value(board))
        return [portable.asinh(q) / MEAN_GAIN] * 2, ()

    def normalize_weights(self) -> None:
        """It has none that are kept at a fixed length."""


class GreedyActor(keras.Layer):
    """Its logits are Q / temperature, for the actions that the model thinks legal."""

    def __init__(self, spec: EnvSpec, model: BoardModel, levels: Callable[..., tf.Tensor]) -> None:
        super().__init__(name="actor")
        self._count, self._legal_logits, self._levels = spec.num_actions, model.legal_logits, levels
        with keras.name_scope(self.name):
            self.choice_temperature = TunedScalar(*TEMPERATURES, "choice_temperature")

    def call(self, state: tf.Tensor) -> tf.Tensor:
        """`[B, A]`, which no gradient flows through."""
        actions = tf.zeros_like(state[:, :1], tf.int32) + tf.range(self._count)
        logits = self._levels(state, actions) / self.choice_temperature.read()
        logits -= tf.reduce_max(logits, axis=1, keepdims=True)
        return tf.stop_gradient(logits - tf.where(self._legal_logits(state) >= 0, 0.0, _RULED_OUT))
