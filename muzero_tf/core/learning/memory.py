"""`--memory`: a GRU that sums up an episode so far, and how it learns from sequences.

Networks read the present observation beside the belief b_t, and b_t+1 = GRU(b_t, o_t, a_t). A
sequence starts from the belief that the actor had there, as in R2D2 (Kapturowski et al., 2019).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import seeding
from muzero_tf.core.acting.history import History, Tensors, network_inputs, recall
from muzero_tf.core.config import PlanningConfig
from muzero_tf.core.learning.train_step import Loss
from muzero_tf.envs import features
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks.torsos import ConvTorso
from muzero_tf.replay.buffer import ReplayBuffer


class Sequences(NamedTuple):
    """S sequences of T steps, cut into G pieces each, so that there is one for each row of a batch.

    Every array is `[S G, T / G, ...]`, but for `start`, which is `[S G, units]`.
    """

    slots: tf.Tensor
    observation: Tensors
    action: tf.Tensor
    start: tf.Tensor  # The stored belief at the sequence's first step.

    @classmethod
    def read(cls, replay: ReplayBuffer, slots: np.ndarray, group: int) -> "Sequences":
        """From `[S, T]` slots."""
        columns, pieces = replay.table.columns, slots.reshape(len(slots) * group, -1)
        observation = tuple(x[:, :, 0] for x in replay.observe(pieces, 0)[0])
        start = columns["belief"][slots[:, 0].repeat(group)]
        return cls(pieces.astype(np.int32), observation, columns["action"][pieces], start)


class Memory(keras.Layer):
    """The GRU. `standardize` is its agent's, and planes of the size `grid` are convolved."""

    def __init__(
        self,
        config: PlanningConfig,
        spec: EnvSpec,
        grid: tuple[int, int] | None,
        standardize: Callable[[History], History],
        rng: np.random.Generator,
    ) -> None:
        super().__init__(name="memory")
        self._spec, self._grid, self._standardize = spec, grid, standardize
        units = config.memory_size
        self.torso = ConvTorso(grid, units, rng, "convolutions") if grid else None
        self.cell = keras.layers.GRUCell(
            units,
            kernel_initializer=keras.initializers.LecunNormal(seeding.draw_seed(rng)),
            recurrent_initializer=keras.initializers.Orthogonal(seed=seeding.draw_seed(rng)),
            name="gru",
        )
        blank = tuple(tf.zeros((1, *leaf.shape), leaf.dtype) for leaf in spec.leaves)
        self(blank, tf.zeros((1, *spec.action_shape), spec.action_dtype), tf.zeros((1, units)))
        # The update gates start out keeping things for anything from no time to a whole sequence
        # (Tallec and Ollivier, 2018). Gates that all forget fast pass no gradient back to a cue.
        bias = np.zeros((2, 3 * units), np.float32)
        bias[0, :units] = np.log(np.geomspace(0.1, 2 * config.memory_steps, units))
        self.cell.bias.assign(bias)

    def call(self, observation: Tensors, action: tf.Tensor, belief: tf.Tensor) -> tf.Tensor:
        """The `[B, units]` belief after one more step."""
        return self.cell(self._inputs(observation, action), [belief])[0]

    def along(self, sequences: Sequences, group: int) -> tuple[tf.Tensor, tf.Tensor]:
        """The `[S, T]` slots, and the `[S, T, units]` belief with which each is reached."""
        start = sequences.start[::group]
        slots = tf.reshape(sequences.slots, [start.shape[0], -1])
        steps = tf.nest.map_structure(lambda x: tf.reshape(x, [-1, *x.shape[2:]]), sequences[1:3])
        inputs = tf.transpose(tf.reshape(self._inputs(*steps), [*slots.shape, -1]), [1, 0, 2])
        moves_on = tf.transpose(slots[:, 1:] != slots[:, :-1])[..., None]

        def step(belief: tf.Tensor, row: Tensors) -> tf.Tensor:
            return tf.where(row[1], self.cell(row[0], [belief])[0], belief)

        later = tf.scan(step, (inputs[:-1], moves_on), start, parallel_iterations=1)
        return slots, tf.transpose(tf.concat([start[None], later], axis=0), [1, 0, 2])

    def _inputs(self, observation: Tensors, action: tf.Tensor) -> tf.Tensor:
        seen = self._standardize(recall(observation, ()))
        inputs = network_inputs(self._spec, seen, self._grid, with_actions=False)
        encoded = inputs["vector"] if self.torso is None else self.torso(**inputs)
        return tf.concat([encoded, features.action_as_vector(self._spec, action)], axis=1)


def with_beliefs(loss: Loss, memory: Memory, group: int) -> Loss:
    """A loss on a batch and its `Sequences`, whose histories hold slots in place of beliefs.

    The first history is the one that the loss learns from. The others only give targets.
    """

    def wrapped(rows: tuple[Any, Sequences], env_steps: tf.Tensor) -> tuple[tf.Tensor, Any]:
        batch, sequences = rows
        slots, beliefs = memory.along(sequences, group)
        sources = iter([beliefs])

        def filled(part: Any) -> Any:
            if isinstance(part, History):
                wanted = tf.reshape(part.belief, [slots.shape[0], -1, 1])
                places = tf.argmax(tf.cast(wanted == slots[:, None], tf.int32), axis=2)
                source = next(sources, tf.stop_gradient(beliefs))
                found = tf.one_hot(places, slots.shape[1]) @ source
                return part._replace(belief=tf.reshape(found, [*part.belief.shape, -1]))
            return part._make(map(filled, part)) if hasattr(part, "_make") else part

        return loss(filled(batch), env_steps)

    return wrapped
