"""What MuZero logs of an update, and the faults that it watches for."""

import collections
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf.agents.muzero.loss import Tensors, Unrolled
from muzero_tf.core.contract import Metrics
from muzero_tf.core.learning.train_step import require_finite
from muzero_tf.errors import UserError

_SLACK, _MOST_CLIPPED = 1.01, 0.05
_WEIGHT = 0.05  # Of the newest call in a running share.


class Record(NamedTuple):
    """What a train step hands back for the log. Every tensor has a leading axis."""

    terms: Tensors  # By name, each position's loss, summed over the unroll.
    totals: Tensors  # Their sum, without and with the importance weights.
    distributions: Tensors  # By tag, targets and predictions.
    limits: Tensors  # By head, the largest number that its support holds.
    logged: Tensors  # By tag, what a part adds.


def record(unrolled: Unrolled, terms: Tensors, total: tf.Tensor, logged: Tensors) -> Record:
    """None of it has a part in the gradient."""
    model, batch, limits = unrolled.model, unrolled.batch, {}
    distributions = {"targets/policy": batch.policies}
    if not tf.is_tensor(batch.candidates):
        distributions["predictions/policy"] = tf.nn.softmax(unrolled.policy_logits)
    rewards = batch.rewards[:, : batch.actions.shape[1]]
    for name, support, targets, logits in [
        ("value", model.value_support, batch.values, unrolled.value_logits),
        ("reward", model.reward_support, rewards, unrolled.reward_logits),
    ]:
        if logits is not None:  # A simulator gives its own rewards.
            distributions[f"targets/{name}"] = targets
            distributions[f"targets/{name}_encoded"] = support.encode(targets)
            distributions[f"predictions/{name}"] = support.decode(tf.nn.softmax(logits))
            limits[name] = support.decode(tf.one_hot([support.num_bins - 1], support.num_bins))
    totals = {"total": total, "weighted": batch.weights * total}
    return Record(terms, totals, distributions, limits, unrolled.logged() | logged)


class UpdateMonitor:
    """Stops a run whose loss is not finite, or whose targets keep passing a support's end."""

    def __init__(self) -> None:
        self._clipped: dict[str, float] = collections.defaultdict(float)  # Running shares.

    def check(self, record: Record, norms: np.ndarray) -> Metrics:
        """Returns the scalars to log."""
        losses = {name: term.mean() for name, term in record.terms.items()}
        require_finite({f"{name} loss": x for name, x in losses.items()} | {"gradient": norms})
        for name, limits in record.limits.items():
            self._require_room(name, np.abs(record.distributions[f"targets/{name}"]), limits.max())
        losses |= {name: total.mean() for name, total in record.totals.items()}
        return {f"loss/{name}": loss for name, loss in losses.items()} | record.logged

    def _require_room(self, name: str, sizes: np.ndarray, limit: float) -> None:
        """A stray target does no harm, so what counts is their share of those that are not 0."""
        lost = int(np.sum(sizes > _SLACK * limit)) / max(int(np.sum(sizes > 0)), 1)
        self._clipped[name] += _WEIGHT * (lost - self._clipped[name])
        if self._clipped[name] > _MOST_CLIPPED:
            raise UserError(
                f"A {name} of size {sizes.max():.4g} is clipped to {limit:.4g}, where its support "
                f"ends, so the agent would learn wrong values. Start a run with a larger "
                f"--{name}_support and --{name}_bins, or with --normalize_rewards and a "
                "--discount below 1."
            )
