"""What MuZero logs of a search and of an update, and the faults that it watches for."""

import logging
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
from muzero_tf.replay.buffer import ReplayBuffer, Sample

_log = logging.getLogger(__name__)

_NEARLY_ALL, _LASTING_UPDATES = 0.9, 1000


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
    """Stops a run whose loss is not finite, and warns once of too few bins or chance codes."""

    def __init__(self) -> None:
        self._warned_of: set[str] = set()
        self._updates_short_of_codes = 0

    def check(self, record: Record, norms: np.ndarray) -> Metrics:
        """Returns the scalars to log."""
        losses = {name: term.mean() for name, term in record.terms.items()}
        require_finite({f"{name} loss": x for name, x in losses.items()} | {"gradient": norms})
        for name, limits in record.limits.items():
            largest, limit = np.abs(record.distributions[f"targets/{name}"]).max(), limits.max()
            if largest > 1.01 * limit and name not in self._warned_of:
                self._warned_of.add(name)
                _log.warning(
                    "A %s of size %.4g is clipped to %.4g, where its support ends. Start a run "
                    "with a lower --discount, or with a larger --%s_support and --%s_bins.",
                    *(name, largest, limit, name, name),
                )
        if "chance/share_in_use" in record.logged:
            self._watch_codes(record.logged["chance/share_in_use"])
        losses |= {name: total.mean() for name, total in record.totals.items()}
        return {f"loss/{name}": loss for name, loss in losses.items()} | record.logged

    def _watch_codes(self, shares: np.ndarray) -> None:
        """All codes seem used until sigma has learned, so the shortage must last."""
        is_short = shares.mean() > _NEARLY_ALL
        self._updates_short_of_codes = is_short * (self._updates_short_of_codes + len(shares))
        if self._updates_short_of_codes > _LASTING_UPDATES and "codes" not in self._warned_of:
            self._warned_of.add("codes")
            _log.warning(
                "Nearly all of the chance codes are in use, so the model may be merging outcomes "
                "that differ. Values are still right on average, but the search sees less of the "
                "risk. Start a run with a larger --chance_codes if that matters."
            )
