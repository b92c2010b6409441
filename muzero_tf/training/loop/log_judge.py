"""Judges a run with no environment by estimates on its held-out logs, and keeps the best."""

import functools
import logging
import math
from collections.abc import Callable
from typing import Any

from muzero_tf.core.contract import Policy
from muzero_tf.networks.weights import Weights
from muzero_tf.reporting.reporter import Reporter
from muzero_tf.storage.checkpoints import Checkpoints
from muzero_tf.training.estimation.estimator import Estimator
from muzero_tf.training.estimation.steps import Steps
from muzero_tf.training.loop.progress import Progress
from muzero_tf.training.workers.env_worker import EnvWorkerSpec

_log = logging.getLogger(__name__)


class LogJudge:
    """Stands in for a `Judge`. An estimate is no score, so the run has no `best_return`."""

    best, is_free = None, True

    def __init__(
        self,
        worker_spec: EnvWorkerSpec,
        checkpoints: Checkpoints,
        reporter: Reporter,
        progress: Progress,
        steps: Steps,
    ) -> None:
        self._worker_spec, self._checkpoints, self._steps = worker_spec, checkpoints, steps
        self._reporter, self._progress = reporter, progress
        saved = checkpoints.read_best() or {}
        self._kept, self._bar = saved.get("estimate"), saved.get("bar", -math.inf)
        self._unreported: float | None = None

    def start(self, weights: Weights) -> None:
        """The newest weights win unless they fall below the interval of the best before them."""
        found = self._estimate(weights)
        self._progress.scored_at, self._unreported = self._progress.step, found["estimate"]
        if self._kept is None or _value(found) >= self._bar:
            self._kept, self._bar = found, max(self._bar, (found["interval"] or [-math.inf])[0])
            self._save(weights)

    def take_score(self, wait: bool, clock: Callable[[], float]) -> None:
        """Reports the newest estimate."""
        if self._unreported is not None:
            self._reporter.report_estimate(self._progress.counts, clock(), self._unreported)
        self._unreported = None

    def score_best_again(self) -> None:
        """The logs cannot have changed."""

    def close_run(self, last: Weights) -> dict[str, Any]:
        """The longest plan ships if the logs can tell that it keeps up with the best weights."""
        if self._kept is None:
            self.start(last)
        weights = (self._checkpoints.read_best() or {})["weights"]
        plans = self._worker_spec.agent.plans(weights)
        if plans and (horizon := max(plans.horizons)):
            _log.info("Estimating what a plan of %d steps would score.", horizon)
            found = self._estimate(planning := plans.acting(horizon, True))
            if plans.must_plan or _value(found) > self._bar:
                self._kept = found | {"horizon": horizon}
                self._save(planning)
        return {"final_return": None, "estimate": self._kept}

    def _estimate(self, weights: Weights) -> dict[str, Any]:
        with self._reporter.timing("evaluate"):
            self._policy.set_weights(weights)
            return self._estimator.of(self._policy)

    def _save(self, weights: Weights) -> None:
        agent = {"weights": weights, "env_steps": 0, "score": None}
        judged = {"estimate": self._kept, "bar": self._bar}
        self._checkpoints.save_best(self._worker_spec.description() | agent | judged)

    @functools.cached_property
    def _policy(self) -> Policy:
        return self._worker_spec.agent.make_policy()

    @functools.cached_property
    def _estimator(self) -> Estimator:
        _log.info("Fitting a model to the logs, to judge the agent by. That can take a minute.")
        return Estimator(self._steps, self._worker_spec.spec)


def _value(found: dict[str, Any]) -> float:
    return -math.inf if found["estimate"] is None else found["estimate"]
