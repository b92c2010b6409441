"""Pure tensor maths. Everything here runs eagerly and under XLA."""

from muzero_tf.ops.gradients import clip_gradients, scale_gradient
from muzero_tf.ops.returns import generalized_advantages, n_step_returns, vtrace
from muzero_tf.ops.schedules import (
    exponential_decay,
    linear_decay,
    piecewise_constant,
    piecewise_linear,
)
from muzero_tf.ops.sgdw import SGDW
from muzero_tf.ops.soft_update import soft_update
from muzero_tf.ops.support import (
    REWARD_POINTS,
    VALUE_POINTS,
    GeometricSupport,
    Support,
    from_two_hot,
    signed_hyperbolic,
    signed_parabolic,
    to_two_hot,
)

__all__ = [
    "REWARD_POINTS",
    "SGDW",
    "VALUE_POINTS",
    "GeometricSupport",
    "Support",
    "clip_gradients",
    "exponential_decay",
    "from_two_hot",
    "generalized_advantages",
    "linear_decay",
    "n_step_returns",
    "piecewise_constant",
    "piecewise_linear",
    "scale_gradient",
    "signed_hyperbolic",
    "signed_parabolic",
    "soft_update",
    "to_two_hot",
    "vtrace",
]
