"""Random shifts and changes of intensity (Kostrikov et al., 2021)."""

from collections.abc import Sequence

import tensorflow as tf

from muzero_tf.core.acting.history import History
from muzero_tf.envs.spaces import Leaf


def augment(
    leaves: Sequence[Leaf],
    history: History,
    seed: tf.Tensor,
    shift: int,
    intensity: float,
) -> History:
    """Changes the images of each row in one way, the same for all its frames.

    Args:
        leaves: those with a grid are the images.
        history: `[B, ...]`.
        seed: a stateless seed.
        shift: the most pixels to move by, along each axis. The edge is repeated.
        intensity: brightness is multiplied by `1 + intensity * z`, z normal and clipped to ±2.
    """
    if not (shift or intensity):
        return history
    uniform = tf.random.stateless_uniform([3, history.frames[0].shape[0], 1], seed)
    offsets = tf.cast(uniform[:2] * (2 * shift + 1), tf.int32) - shift  # [2, B, 1]
    gain = 1 + intensity * tf.clip_by_value(tf.math.ndtri(uniform[2]), -2.0, 2.0)

    def changed(leaf: Leaf, frames: tf.Tensor) -> tf.Tensor:
        if leaf.grid is None:
            return frames
        for i, side in enumerate(leaf.grid if shift else ()):
            pixels = tf.clip_by_value(tf.range(side) + offsets[i], 0, side - 1)
            frames = tf.gather(frames, pixels, axis=2 + leaf.height_axis + i, batch_dims=1)
        return tf.cast(frames, tf.float32) * tf.reshape(gain, [-1] + [1] * (frames.shape.rank - 1))

    return history._replace(frames=tuple(map(changed, leaves, history.frames)))
