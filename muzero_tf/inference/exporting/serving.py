"""A policy as an exported model's signature: the environment's own values in, and out."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from muzero_tf import seeding
from muzero_tf.core.contract import Policy, Signature
from muzero_tf.envs import entries
from muzero_tf.envs.actions import Part
from muzero_tf.envs.limits import UNBOUNDED, Limits
from muzero_tf.envs.spaces import Leaf, Observation, name_of
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.ops import portable


def policy_signature(policy: Policy, spec: EnvSpec, sample: bool = False) -> Signature:
    """Takes a batch of observations, masks and states, and acts as a loaded agent does.

    A graph cannot raise as that agent does. So a row with a NaN or an infinity gets a legal action
    all the same, and a value of NaN tells the caller.
    """
    leaves = dict(zip(input_names(spec.leaves), spec.leaves, strict=True))
    example = {name: _lowest(leaf)[None] for name, leaf in leaves.items()}
    if spec.masked or not spec.action_vector:
        example["legal_actions"] = np.ones((1, spec.num_actions), bool)
    if sample:
        example["noise"] = np.full((1, spec.noise_size), 0.5, np.float32)
    # A state is the memory less its initial value, so that every episode starts from zeros.
    initial = policy.initial_memory(1)
    states = {f"state_{n}": i for n, i in enumerate(np.flatnonzero([x.size for x in initial]))}
    example |= {name: np.zeros_like(initial[i]) for name, i in states.items()}

    example |= (bounds := limit_inputs(policy.limits, spec))

    def act(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        given = {name: inputs.pop(name) for name in bounds}
        acting = policy.within(_limits(leaves, given)) if given else policy
        floats = {name: x for name, x in inputs.items() if x.dtype.is_floating}
        inputs |= {name: _finite_or(x, 0.0) for name, x in floats.items()}
        observation = tuple(_encoded(leaf, inputs[name]) for name, leaf in leaves.items())
        size = tf.shape(observation[0])[0]
        legal = (
            inputs["legal_actions"] if "legal_actions" in inputs else tf.ones([size, 1], tf.bool)
        )
        memory = [tf.zeros([size, *blank.shape[1:]], blank.dtype) for blank in initial]
        for name, i in states.items():
            memory[i] = inputs[name] + initial[i]
        seen = observation, legal, tuple(memory)
        if sample:
            served = acting.sample(*seen, inputs["noise"])
        else:
            served = acting.serve(*seen, tf.constant(seeding.greedy_seed()))
        value = served.value + policy.value_offset
        for x in floats.values():
            value = tf.where(tf.reduce_min(_rows(_is_finite(x)), 1) > 0, value, np.float32(np.nan))
        if not spec.action_vector:
            value = tf.where(tf.reduce_max(_rows(legal), 1) > 0, value, np.float32(np.nan))
        outputs = _decoded(spec, _legal_action(spec, served.action, legal)) | {"value": value}
        if served.policy is not None:
            outputs["policy"] = served.policy
        return outputs | {name: served.memory[i] - initial[i] for name, i in states.items()}

    specs = {
        name: tf.TensorSpec((None, *x.shape[1:]), x.dtype, name) for name, x in example.items()
    }
    return Signature(act, specs, example)


def limit_inputs(limits: Limits | None, spec: EnvSpec) -> dict[str, np.ndarray]:
    """A batch of one in the user's units, of the lows and highs of each leaf that has any."""
    inputs: dict[str, np.ndarray] = {}
    parts = zip(input_names(spec.leaves), spec.leaves, entries.spans(spec.leaves), strict=True)
    for name, leaf, span in parts if limits else ():
        sides = np.array(limits)[:, 0, span]
        if (np.abs(sides) < UNBOUNDED / 2).any():
            kind = np.float32 if leaf.origins is None else np.float64
            low, high = (sides + entries.offsets([leaf])).reshape(2, 1, *leaf.shape).astype(kind)
            inputs |= {f"low_{name}": low, f"high_{name}": high}
    return inputs


def _limits(leaves: Mapping[str, Leaf], inputs: Mapping[str, tf.Tensor]) -> Limits:
    """The inverse, in the graph. A bound that is not finite is none."""
    size, sides = tf.shape(next(iter(inputs.values())))[0], []
    for side, none in (("low", -UNBOUNDED), ("high", UNBOUNDED)):
        parts = []
        for name, leaf in leaves.items():
            offsets = entries.offsets([leaf])
            if (given := inputs.get(f"{side}_{name}")) is None:
                parts.append(tf.fill([size, len(offsets)], none))
            else:
                rows = tf.reshape(given, [-1, len(offsets)]) - offsets.astype(given.dtype.name)
                parts.append(_finite_or(tf.cast(rows, tf.float32), none))
        sides.append(tf.concat(parts, axis=1))
    return Limits(*sides)


def requests(
    signature: Signature, spec: EnvSpec, observation: Observation, legal: np.ndarray
) -> dict[str, np.ndarray]:
    """The inputs for a batch of encoded observations, each at the start of an episode."""
    batch = {name: np.repeat(x, len(legal), axis=0) for name, x in signature.example.items()}
    for name, leaf, values in zip(input_names(spec.leaves), spec.leaves, observation, strict=True):
        batch[name][:] = leaf.decode(values)
    if "legal_actions" in batch:
        batch["legal_actions"] = legal
    if "noise" in batch:
        batch["noise"][:] = np.random.default_rng(0).random(batch["noise"].shape)
    return batch


def input_names(leaves: Sequence[Leaf | Part], whole: str = "observation") -> list[str]:
    """`whole`, then each leaf's keys, in the characters that a graph's names may have.

    A character outside ASCII is spelled by its code point, as in `u00e9`.
    """
    names: list[str] = []
    for leaf in leaves:
        name = "_".join(map(str, (whole, *leaf.path)))
        name = "".join(x if x.isascii() else f"u{ord(x):04x}" for x in name)
        name = re.sub(r"[^a-z0-9_]", "_", name.lower())
        while name in names:
            name += "_"
        names.append(name)
    return names


def names_by_key(spec: EnvSpec) -> dict[str, str]:
    """The tensor's name for each leaf of a Dict or a Tuple, such as `observation['goal']`."""
    wholes: dict[str, Sequence[Leaf | Part]] = {
        "observation": spec.leaves,
        "action": spec.action_vector.parts if spec.action_vector else (),
    }
    return {
        name_of(leaf.path, whole): name
        for whole, leaves in wholes.items()
        for leaf, name in zip(leaves, input_names(leaves, whole), strict=True)
        if leaf.path
    }


def _is_finite(values: tf.Tensor) -> tf.Tensor:
    """`tf.math.is_finite`, in operations that every format has.

    Never negate it: LiteRT's converter would make that `>`, which is false of a NaN too.
    """
    return tf.abs(values) <= values.dtype.max


def _finite_or(values: tf.Tensor, other: float) -> tf.Tensor:
    return tf.where(_is_finite(values), values, other)


def _rows(flags: tf.Tensor) -> tf.Tensor:
    """`[B, ...]` booleans as `[B, N]` floats."""
    return tf.reshape(tf.cast(flags, tf.float32), [-1, math.prod(flags.shape[1:])])


def _legal_action(spec: EnvSpec, action: tf.Tensor, legal: tf.Tensor) -> tf.Tensor:
    """`action` if it is legal. Huge inputs can overflow in a network, which then picks anything."""

    def within(mask: tf.Tensor, chosen: tf.Tensor) -> tf.Tensor:
        is_chosen = tf.equal(tf.cast(chosen, tf.int32)[:, None], tf.range(mask.shape[1]))
        scores = tf.cast(mask, tf.float32) * (1 + tf.cast(is_chosen, tf.float32))
        return tf.cast(tf.argmax(scores, 1, tf.int32), action.dtype)

    if (vector := spec.action_vector) is None:
        return within(legal, action)
    action = _finite_or(action, 0.5) if action.dtype.is_floating else action
    if not spec.masked:
        return action  # Decoding clips it.
    ends = np.cumsum(vector.sizes)  # LiteRT cannot split booleans.
    masks = [legal[:, end - size : end] for end, size in zip(ends, vector.sizes, strict=True)]
    entries = [within(mask, action[:, i])[:, None] for i, mask in enumerate(masks)]
    return tf.concat(entries + [action[:, len(masks) :]] * bool(vector.quantities), axis=1)


def _lowest(leaf: Leaf) -> np.ndarray:
    """What is encoded as zeros, in the type of the leaf's input."""
    if leaf.origins is not None:
        return leaf.origins
    if leaf.sizes:
        return np.array(leaf.starts, np.int64).reshape(leaf.shape)
    return np.zeros(leaf.shape, leaf.dtype)


def _encoded(leaf: Leaf, values: tf.Tensor) -> tf.Tensor:
    """`Leaf.encode`, in the graph."""
    is_shifted = leaf.sizes or leaf.origins is not None
    return tf.cast(values - _lowest(leaf), leaf.dtype) if is_shifted else values


def _decoded(spec: EnvSpec, action: tf.Tensor) -> dict[str, tf.Tensor]:
    """`EnvSpec.decode_action`, in the graph, with a name for each array."""
    if (vector := spec.action_vector) is None:
        return {"action": tf.cast(action, tf.int64) + spec.action_start}
    arrays = {}
    for name, part in zip(input_names(vector.parts, "action"), vector.parts, strict=True):
        # LiteRT computes nothing in float64, so that is used only where the space asks for it.
        is_float = np.dtype(part.dtype).kind == "f"
        wide = max(map(abs, vector.low + vector.high)) > 2**24
        kind: Any = np.float64 if part.dtype == "float64" or (wide and not is_float) else np.float32
        low, high, units = (
            np.array(x, kind)[part.entries] for x in (vector.low, vector.high, vector.units)
        )
        shares = tf.cast(action[:, part.entries], kind)
        values = low + shares * units
        if any(vector.scales[part.entries]):
            first, last, centres, scales = (
                np.array(x, kind)[part.entries]
                for x in (*vector.sinh_ends, vector.centres, vector.scales)
            )
            x = first + tf.clip_by_value(shares, 0, 1) * (last - first)
            values = tf.where(scales > 0, centres + scales * portable.sinh(x), values)
        values = tf.clip_by_value(values, low, high)
        values = tf.cast(values if is_float else tf.round(values), part.dtype)
        arrays[name] = tf.reshape(values, [-1, *part.shape])
    return arrays
