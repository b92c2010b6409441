"""A policy as a SavedModel's signature: the environment's own values in, and out."""

import re
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from muzero_tf import seeding
from muzero_tf.core.contract import Policy, Signature
from muzero_tf.envs.spaces import Leaf
from muzero_tf.envs.spec import EnvSpec


def policy_signature(policy: Policy, spec: EnvSpec) -> Signature:
    """Takes a batch of observations, masks and states, and acts as a loaded agent does."""
    leaves = dict(zip(input_names(spec.leaves), spec.leaves, strict=True))
    example = {name: _lowest(leaf)[None] for name, leaf in leaves.items()}
    if not spec.action_vector:
        example["legal_actions"] = np.ones((1, spec.num_actions), bool)
    # A state is the memory less its initial value, so that every episode starts from zeros.
    initial = policy.initial_memory(1)
    states = {f"state_{n}": i for n, i in enumerate(np.flatnonzero([x.size for x in initial]))}
    example |= {name: np.zeros_like(initial[i]) for name, i in states.items()}

    def act(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        observation = tuple(_encoded(leaf, inputs[name]) for name, leaf in leaves.items())
        size = tf.shape(observation[0])[0]
        legal = (
            inputs["legal_actions"] if "legal_actions" in inputs else tf.ones([size, 1], tf.bool)
        )
        memory = [tf.zeros([size, *blank.shape[1:]], blank.dtype) for blank in initial]
        for name, i in states.items():
            memory[i] = inputs[name] + initial[i]
        served = policy.serve(observation, legal, tuple(memory), tf.constant(seeding.greedy_seed()))
        outputs = {
            "action": _decoded(spec, served.action),
            "value": served.value + policy.value_offset,
        }
        if served.policy is not None:
            outputs["policy"] = served.policy
        return outputs | {name: served.memory[i] - initial[i] for name, i in states.items()}

    specs = {
        name: tf.TensorSpec((None, *x.shape[1:]), x.dtype, name) for name, x in example.items()
    }
    return Signature(act, specs, example)


def input_names(leaves: Sequence[Leaf]) -> list[str]:
    """`observation`, then each leaf's keys, in the characters that a graph's names may have."""
    names: list[str] = []
    for leaf in leaves:
        name = re.sub(r"[^a-z0-9_]", "_", "_".join(map(str, ("observation", *leaf.path))).lower())
        while name in names:
            name += "_"
        names.append(name)
    return names


def _lowest(leaf: Leaf) -> np.ndarray:
    """Zeros, or each first category, in the type of the leaf's input."""
    if leaf.sizes:
        return np.array(leaf.starts, np.int64).reshape(leaf.shape)
    return np.zeros(leaf.shape, leaf.dtype)


def _encoded(leaf: Leaf, values: tf.Tensor) -> tf.Tensor:
    """`Leaf.encode`, in the graph."""
    return tf.cast(values - _lowest(leaf), tf.int32) if leaf.sizes else values


def _decoded(spec: EnvSpec, action: tf.Tensor) -> tf.Tensor:
    """`EnvSpec.decode_action`, in the graph."""
    if (vector := spec.action_vector) is None:
        return tf.cast(action, tf.int64) + spec.action_start
    low, high = np.array(vector.low, float), np.array(vector.high, float)
    values = low + tf.cast(action, tf.float64) * (high - low if vector.continuous else 1)
    if np.dtype(vector.dtype).kind != "f":
        values = tf.round(values)
    values = tf.cast(tf.clip_by_value(values, low, high), vector.dtype)
    return tf.reshape(values, [-1, *vector.shape])
