"""Stops a run that has gone wrong, though no number in it is infinite."""

from collections.abc import Mapping

import numpy as np

from muzero_tf.errors import UserError
from muzero_tf.networks.weights import Weights

_LARGEST_WEIGHT = 1000.0  # They start below 1, and seldom pass 10.
_LARGEST_GRADIENT = 1e8
_DEAD_SHARE = 1 / 3


def see(section: str) -> str:
    """The end of a message."""
    return f'See "{section}" in docs/troubleshooting.md.'


def check_divergence(weights: Weights, row: Mapping[str, float]) -> None:
    """Judges the newest weights and the newest report."""
    kernels = [np.abs(x).max(initial=0) for path, x in weights.items() if path.endswith("kernel")]
    largest, gradient = max(kernels, default=0), row.get("optimizer/gradient_norm", 0)
    if largest > _LARGEST_WEIGHT or gradient > _LARGEST_GRADIENT:
        raise UserError(
            f"Learning has diverged: the largest weight is {largest:.3g}, and the gradient's norm "
            f"{gradient:.3g}. Start again with a lower --learning_rate. {see('Divergence')}"
        )
    if (share := row.get("optimizer/dead_share", 0)) > _DEAD_SHARE:
        raise UserError(
            f"The network is dead: {share:.0%} of its layers' weights no longer get any gradient. "
            f"Start again with a lower --learning_rate. {see('A dead network')}"
        )
