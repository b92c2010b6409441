"""The target network's update."""

from collections.abc import Sequence

import tensorflow as tf


def soft_update(target: Sequence[tf.Variable], online: Sequence[tf.Variable], tau: float) -> None:
    """target = (1 - tau) target + tau online, variable by variable."""
    for old, new in zip(target, online, strict=True):
        old.assign((1 - tau) * old + tau * new)
