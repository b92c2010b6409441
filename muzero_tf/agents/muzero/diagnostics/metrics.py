"""What MuZero logs of a search and of an update, and the faults that it watches for."""

import collections
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf import search
from muzero_tf.agents.muzero.algorithm import MuZero, Tensors
from muzero_tf.agents.muzero.loss import Term, Unrolled
from muzero_tf.agents.muzero.mcts import SearchSettings
from muzero_tf.core.contract import Metrics
from muzero_tf.core.learning.train_step import require_finite
from muzero_tf.errors import UserError
from muzero_tf.replay.buffer import ReplayBuffer, Sample

_SLACK, _MOST_CLIPPED = 1.01, 0.05
_WEIGHT = 0.05  # Of the newest call in a running share.


class Record(NamedTuple):
    """What a train step hands back for the log. Every tensor has a leading axis.

    Attributes:
        terms: by name, each position's loss, summed over the unroll.
        totals: their sum, without and with the importance weights.
        distributions: by tag, targets and predictions.
        limits: by head, the largest number that its support holds.
        logged: by tag, what an extension adds.
    """

    terms: Tensors
    totals: Tensors
    distributions: Tensors
    limits: Tensors
    logged: Tensors


def of_search(result: search.Result, settings: SearchSettings) -> Tensors:
    """How widely the search looked, and how freely the actor chose."""
    visits = tf.cast(result.visit_counts, tf.float32) / settings.simulations
    entropy = -tf.reduce_sum(tf.math.xlogy(visits, visits), axis=-1)
    return {"actor/visit_entropy": entropy, "actor/temperature": settings.temperature}


class Logged(MuZero):
    """The algorithm, with what it logs of a train step. That has no part in the gradient."""

    def record(
        self, unrolled: Unrolled, terms: Mapping[str, Term], total: tf.Tensor, logged: Tensors
    ) -> Record:
        """All of it."""
        losses = {name: term.loss for name, term in terms.items()}
        totals = {"total": total, "weighted": unrolled.batch.weights * total}
        return Record(losses, totals, *self.describe(unrolled), logged)

    def describe(self, unrolled: Unrolled) -> tuple[Tensors, Tensors]:
        """The record's `distributions` and `limits`."""
        model, batch = unrolled.model, unrolled.batch
        policy = tf.exp(self.log_policy(unrolled))
        distributions = {"targets/policy": batch.policies, "predictions/policy": policy}
        rewards, limits = batch.rewards[:, : batch.actions.shape[1]], {}
        for name, support, targets, logits in [
            ("value", model.value_support, batch.values, unrolled.value_logits),
            ("reward", model.reward_support, rewards, unrolled.outcome.get("reward")),
        ]:
            if logits is None:  # A simulator gives its own rewards.
                continue
            distributions[f"targets/{name}"] = targets
            distributions[f"targets/{name}_encoded"] = support.encode(targets)
            distributions[f"predictions/{name}"] = support.decode(tf.nn.softmax(logits))
            limits[name] = support.decode(tf.one_hot([support.num_bins - 1], support.num_bins))
        return distributions, limits


def histograms(
    record: Record, sample: Sample, replay: ReplayBuffer, norms: np.ndarray
) -> dict[str, np.ndarray]:
    """The distributions of one call's updates, by tag."""
    return record.distributions | {
        "batch/weights": sample.weights,
        "batch/indices": sample.ids - replay.table.start,
        "norms/gradients": norms,
    }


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
