"""The recent past that a network sees: how a policy remembers it, and how it becomes inputs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf.core.config import EnvAgentConfig
from muzero_tf.envs import features
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.replay.buffer import ReplayBuffer

Tensors = tuple[tf.Tensor, ...]


class History(NamedTuple):
    """An observation and the H = `--history` steps before it.

    Attributes:
        frames: `[B, H + 1, ...]` per observation leaf, oldest first.
        actions: `[B, H, ...]` the action taken after each past frame; -1 if there was no frame.
        belief: with `--memory`, `[B, units]` what a GRU has kept of all earlier steps.
    """

    frames: Tensors
    actions: tf.Tensor
    belief: Any = ()


def blank_memory(spec: EnvSpec, config: EnvAgentConfig, batch_size: int) -> tuple[np.ndarray, ...]:
    """A policy's memory before an episode: any past frames and actions, then any belief."""
    shape = (batch_size, config.history)
    frames = (np.zeros(shape + leaf.shape, leaf.dtype) for leaf in spec.leaves)
    past = (*frames, np.full(shape + spec.action_shape, -1, spec.action_dtype))
    belief = np.zeros((batch_size, config.belief_size), np.float32)
    return past * bool(config.history) + (belief,) * bool(config.belief_size)


def blank_history(spec: EnvSpec, config: EnvAgentConfig) -> History:
    """A batch of one, with which to build a network."""
    length, units = config.history, config.belief_size
    frames = tuple(tf.zeros((1, length + 1, *leaf.shape), leaf.dtype) for leaf in spec.leaves)
    actions = tf.zeros((1, length, *spec.action_shape), spec.action_dtype)
    return History(frames, actions, tf.zeros((1, units)) if units else ())


def read_history(replay: ReplayBuffer, slots: np.ndarray, config: EnvAgentConfig) -> History:
    """What was seen in `[...]` slots. They stand in for any beliefs, until the train step."""
    belief = slots.astype(np.int32) if config.belief_size else ()
    return History(*replay.observe(slots, config.history), belief)


def recall(observation: Tensors, memory: Tensors) -> History:
    """Puts the remembered steps before `[B, ...]` observations."""
    frames, count = tuple(leaf[:, None] for leaf in observation), len(observation)
    belief = memory[-1] if len(memory) in (1, count + 2) else ()
    if len(memory) <= 1:
        return History(frames, tf.zeros([tf.shape(observation[0])[0], 0], tf.int32), belief)
    frames = tuple(tf.concat(pair, 1) for pair in zip(memory[:count], frames, strict=True))
    return History(frames, memory[count], belief)


def remember(history: History, action: tf.Tensor, gru: Callable | None = None) -> Tensors:
    """The memory after `action` was taken. `gru` is the agent's `Memory`, if it has one."""
    now = tuple(x[:, -1] for x in history.frames) if gru else ()
    belief = (gru(now, action, history.belief),) if gru else ()
    if not history.actions.shape[1]:
        return belief
    actions = tf.concat([history.actions, action[:, None]], axis=1)
    return (*(past[:, 1:] for past in (*history.frames, actions)), *belief)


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
    vectors += tf.nest.flatten(history.belief)
    parts = {"planes": planes, "vector": vectors}
    return {name: tf.concat(part, axis=-1) if part else None for name, part in parts.items()}
