"""Validation of a search's arguments and of the model's outputs, done while tracing."""

import math
import numbers
from typing import Any

import tensorflow as tf

from muzero_tf.search.records import Afterstate, Root, Step


def count(name: str, value: Any) -> int:
    """Returns `value`, which must be a positive Python integer."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a Python integer of at least 1, got {value!r}.")
    return int(value)


def scalar(
    name: str, value: Any, *, positive: bool = False, at_most: float = math.inf
) -> tf.Tensor:
    """Returns `value` as float32. It must be a number in range, from 0, or any scalar tensor."""
    if tf.is_tensor(value):
        return _float32(name, value, [])
    if not (
        isinstance(value, numbers.Real)
        and math.isfinite(value)
        and 0 <= float(value) <= at_most
        and (float(value) > 0 or not positive)
    ):
        lower = "above 0" if positive else "at least 0"
        upper = f" and at most {at_most}" if math.isfinite(at_most) else ""
        raise ValueError(f"{name} must be a finite number, {lower}{upper}, got {value!r}.")
    return tf.constant(float(value), tf.float32)


def seed(value: Any) -> tf.Tensor:
    """Returns `value` as a stateless seed."""
    tensor = None if value is None else tf.convert_to_tensor(value)
    if (
        tensor is None
        or tensor.dtype not in (tf.int32, tf.int64)
        or not tensor.shape.is_compatible_with([2])
    ):
        raise ValueError(f"seed must be two int32 or int64 values, like [0, 1], got {value!r}.")
    return tensor


def root(given: Root) -> Root:
    """Returns the root in float32, with a boolean mask and illegal actions' logits at -inf."""
    logits = _float32("root.prior_logits", given.prior_logits, [None, None])
    if not logits.shape[1]:
        raise ValueError(
            "root.prior_logits must have shape [B, A] with A known and at least 1, "
            f"got {logits.shape}."
        )
    value = _float32("root.value", given.value, logits.shape[:1])
    if given.legal_actions is None:
        mask = tf.ones_like(logits)
    else:
        mask = _float32("root.legal_actions", given.legal_actions, logits.shape)
    state = tf.nest.map_structure(tf.convert_to_tensor, given.state)
    batch = value.shape.merge_with(mask.shape[:1])
    for leaf in tf.nest.flatten(state):
        if not leaf.shape.rank or not leaf.shape[:1].is_compatible_with(batch):
            raise ValueError(
                f"Every tensor of root.state must have shape [{batch[0] or 'B'}, ...], "
                f"got {leaf.shape}."
            )
        batch = batch.merge_with(leaf.shape[:1])

    legal = (mask > 0) | ~tf.reduce_any(mask > 0, axis=1, keepdims=True)
    # The floor leaves a distribution even if the model rules out every legal action.
    logits = tf.where(legal, tf.maximum(logits, -1e30), -math.inf)
    # A loop's variables must keep their static shapes, so all parts share what any knows of B.
    return tf.nest.map_structure(
        lambda part: _with_shape(part, batch + part.shape[1:]), Root(state, logits, value, legal)
    )


def step(given: Step, start: Root) -> Step:
    """Returns the model's output in float32, having compared it with the checked root."""
    if not isinstance(given, Step):
        raise ValueError(f"model_step must return a search.Step, got {type(given).__name__}.")
    try:
        tf.nest.assert_same_structure(start.state, given.state)
    except (TypeError, ValueError) as error:
        raise ValueError(f"step.state must have the structure of root.state. {error}") from None
    state = tf.nest.map_structure(tf.convert_to_tensor, given.state)
    for new, old in zip(tf.nest.flatten(state), tf.nest.flatten(start.state), strict=True):
        if new.dtype != old.dtype or not new.shape.is_compatible_with(old.shape):
            raise ValueError(
                f"step.state has a {new.dtype.name} tensor of shape {new.shape} where root.state "
                f"has a {old.dtype.name} tensor of shape {old.shape}. They must agree."
            )

    return Step(
        state=state,
        reward=_per_row("step.reward", given.reward, start),
        discount=_per_row("step.discount", given.discount, start),
        prior_logits=_float32("step.prior_logits", given.prior_logits, start.prior_logits.shape),
        value=_per_row("step.value", given.value, start),
    )


def afterstate(given: Afterstate, start: Root, num_outcomes: int) -> Afterstate:
    """Returns the model's output in float32, with a value for each outcome."""
    if not isinstance(given, Afterstate):
        raise ValueError(f"afterstate must return a search.Afterstate, got {type(given).__name__}.")
    shape = [start.value.shape[0], num_outcomes]
    logits = _float32("afterstate.chance_logits", given.chance_logits, shape)
    value = tf.cast(given.value, tf.float32)
    if value.shape.rank != 2:
        value = tf.tile(_per_row("afterstate.value", value, start)[:, None], [1, num_outcomes])
    return Afterstate(given.state, logits, _float32("afterstate.value", value, shape))


def _per_row(name: str, value: Any, start: Root) -> tf.Tensor:
    value = tf.cast(value, tf.float32)
    if value.shape.rank == 0:
        return tf.zeros_like(start.value) + value
    return _float32(name, value, start.value.shape)


def _float32(name: str, value: Any, shape: Any) -> tf.Tensor:
    tensor = tf.cast(value, tf.float32)
    if not tensor.shape.is_compatible_with(shape):
        raise ValueError(f"{name} must have shape {tf.TensorShape(shape)}, got {tensor.shape}.")
    return _with_shape(tensor, tf.TensorShape(shape))


def _with_shape(tensor: tf.Tensor, shape: tf.TensorShape) -> tf.Tensor:
    return tensor if tensor.shape.is_subtype_of(shape) else tf.ensure_shape(tensor, shape)
