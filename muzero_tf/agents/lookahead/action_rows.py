"""The entries of an observation that belong to each Discrete action.

An array whose first axis is as long as the action space often has a row for each job, item or
machine that can be chosen. A network that is shown the chosen row learns once what a good row looks
like, and not once for each place. If the lengths agree by chance, the row is merely of no use.
"""

import tensorflow as tf

from muzero_tf.core.acting.history import History
from muzero_tf.envs import features
from muzero_tf.envs.spec import EnvSpec

_GAIN = 2.0  # It lets the one row weigh as much as several others.


class ActionRows:
    """Carries them at the end of a state's features, as `[B, features + A * width]`.

    Attributes:
        width: the entries of one action's row. It is 0 if there are none.
    """

    def __init__(self, spec: EnvSpec) -> None:
        self._actions = spec.num_actions
        self._leaves = {
            i: leaf
            for i, leaf in enumerate(() if spec.action_vector or spec.has_image else spec.leaves)
            if leaf.shape[:1] == (self._actions,) and len(set(leaf.sizes)) <= 1
        }
        self.width = sum(leaf.input_size for leaf in self._leaves.values()) // self._actions

    def attached(self, encoding: tf.Tensor, standardized: History) -> tf.Tensor:
        """The state that holds this encoding of a history, and the rows of its last frame."""
        if not self.width:
            return encoding
        vectors = [
            features.as_vector(x, standardized.frames[i][:, -1]) for i, x in self._leaves.items()
        ]
        rows = [tf.reshape(x, [-1, self._actions, x.shape[1] // self._actions]) for x in vectors]
        flat = tf.reshape(tf.concat(rows, axis=2), [-1, self._actions * self.width])
        return tf.concat([encoding, flat], axis=1)

    def encoding(self, state: tf.Tensor) -> tf.Tensor:
        """`[B, features]` without the rows."""
        return state[:, : -self._actions * self.width] if self.width else state

    def rows(self, state: tf.Tensor) -> tf.Tensor:
        """`[B, A, width]`."""
        return tf.reshape(state[:, -self._actions * self.width :], [-1, self._actions, self.width])

    def chosen(self, state: tf.Tensor, one_hot: tf.Tensor) -> list[tf.Tensor]:
        """The `[B, C, width]` rows of `[B, C, A]` actions, or nothing if there are none."""
        if not self.width:
            return []
        return [_GAIN * tf.reduce_sum(one_hot[..., None] * self.rows(state)[:, None], axis=2)]
