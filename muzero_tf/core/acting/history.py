"""The recent past that a network sees: how a policy remembers it, and how it becomes inputs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf.envs import features
from muzero_tf.envs.spec import EnvSpec

Tensors = tuple[tf.Tensor, ...]


class History(NamedTuple):
    """An observation and the H = `--history` steps before it.

    Attributes:
        frames: `[B, H + 1, ...]` per observation leaf, oldest first.
        actions: `[B, H, ...]` the action taken after each past frame; -1 if there was no frame.
    """

    frames: Tensors
    actions: tf.Tensor


def blank_memory(spec: EnvSpec, length: int, batch_size: int) -> tuple[np.ndarray, ...]:
    """A policy's memory before an episode: the past frames of each leaf, then the actions."""
    if not length:
        return ()
    shape = (batch_size, length)
    frames = (np.zeros(shape + leaf.shape, leaf.dtype) for leaf in spec.leaves)
    return (*frames, np.full(shape + spec.action_shape, -1, spec.action_dtype))


def blank_history(spec: EnvSpec, length: int) -> History:
    """A batch of one, with which to build a network."""
    frames = tuple(tf.zeros((1, length + 1, *leaf.shape), leaf.dtype) for leaf in spec.leaves)
    return History(frames, tf.zeros((1, length, *spec.action_shape), spec.action_dtype))


def recall(observation: Tensors, memory: Tensors) -> History:
    """Puts the remembered steps before `[B, ...]` observations."""
    frames = tuple(leaf[:, None] for leaf in observation)
    if not memory:
        return History(frames, tf.zeros([tf.shape(observation[0])[0], 0], tf.int32))
    *past, actions = memory
    return History(tuple(tf.concat(pair, 1) for pair in zip(past, frames, strict=True)), actions)


def remember(history: History, action: tf.Tensor) -> Tensors:
    """The memory after `action` was taken."""
    if not history.actions.shape[1]:
        return ()
    actions = tf.concat([history.actions, action[:, None]], axis=1)
    return tuple(past[:, 1:] for past in (*history.frames, actions))


def merge_leading_axes(history: History) -> History:
    """`[B, N, ...]` to `[B * N, ...]`."""
    return tf.nest.map_structure(
        lambda x: tf.reshape(x, [(x.shape[0] or tf.shape(x)[0]) * x.shape[1], *x.shape[2:]]),
        history,
    )


def network_inputs(
    spec: EnvSpec,
    history: History,
    grid: tuple[int, int] | None,
    *,
    with_actions: bool,
    rescale: Callable[[tf.Tensor], tf.Tensor] = tf.identity,
) -> dict[str, tf.Tensor | None]:
    """A torso's `planes` of the size `grid` and its `vector`.

    Each frame's planes go through `rescale`. Missing frames are zero.
    """

    def frame(age: int) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
        planes, vectors = features.as_inputs(spec.leaves, [x[:, age] for x in history.frames], grid)
        return [rescale(tf.concat(planes, axis=-1))] if planes else [], vectors

    planes, vectors = frame(-1)
    for age, action in enumerate(tf.unstack(history.actions, axis=1)):
        past_planes, past_vectors = frame(age)
        if with_actions:
            past_vectors.append(features.action_as_vector(spec, action))
        exists = tf.cast(
            (action[:, None] if action.shape.rank == 1 else action[:, :1]) >= 0, tf.float32
        )
        planes += [x * exists[:, None, None] for x in past_planes]
        vectors += [x * exists for x in past_vectors]
    parts = {"planes": planes, "vector": vectors}
    return {name: tf.concat(part, axis=-1) if part else None for name, part in parts.items()}
