"""Has a run's weights scored, and keeps the best."""

import logging
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from muzero_tf.core.contract import Acting, Evaluation
from muzero_tf.envs import info_metrics
from muzero_tf.networks.weights import Weights
from muzero_tf.reporting.counts import Counts
from muzero_tf.reporting.reporter import Reporter
from muzero_tf.storage.checkpoints import Checkpoints
from muzero_tf.training import baseline
from muzero_tf.training.loop import closing, plan_selection
from muzero_tf.training.loop.progress import Progress
from muzero_tf.training.workers.transport import Transport
from muzero_tf.training.workers.worker import Candidate, WorkerSpec

_log = logging.getLogger(__name__)


class Scored(NamedTuple):
    """Weights, when they were taken, and their evaluation's mean return with its error."""

    weights: Weights
    env_steps: int
    score: float
    dataset_updates: int = 0
    error: float = 0.0
    exploitability: float | None = None


class Judge:
    """At most one candidate is being scored at a time. `play` makes each call to the workers.

    Attributes:
        best: the weights in `best.npz`, once any have been scored.
    """

    def __init__(
        self,
        worker_spec: WorkerSpec,
        checkpoints: Checkpoints,
        transport: Transport,
        reporter: Reporter,
        progress: Progress,
        play: Callable[[Callable[[], Any]], Any],
    ) -> None:
        self._worker_spec, self._run = worker_spec, worker_spec.settings.run
        self._checkpoints, self._transport, self._reporter = checkpoints, transport, reporter
        self._progress, self._play = progress, play
        self._candidate: Candidate | None = None
        self._baseline_return: float | None = None  # Not stored, since the rule may be edited.
        # After a kill, the best weights on disk may be newer than the checkpoint.
        saved, self.best = checkpoints.read_best(), None
        if saved and saved["score"] is not None:
            self.best = Scored(*(saved[key] for key in Scored._fields if key in saved))
            if plans := worker_spec.agent.plans(self.best.weights):
                # Its score is from before it was given a plan, as those of its rivals will be.
                self.best = self.best._replace(weights=plans.as_trained)
        else:
            progress.best_return = progress.scored_at = None

    @property
    def is_free(self) -> bool:
        """Whether an evaluation can be started."""
        return self._worker_spec.can_score and self._candidate is None

    def start(self, weights: Weights) -> None:
        """Begins to score the newest weights."""
        candidate = Candidate(weights, self._progress.counts, acting=self._run.eval_acting)
        with self._reporter.timing("evaluate"):
            self._play(lambda: self._transport.start_evaluation(candidate))
        self._candidate = candidate

    def take_score(self, wait: bool, clock: Callable[[], float]) -> None:
        """Reports the candidate's score if it is in, and keeps the weights if they are the best."""
        candidate, progress = self._candidate, self._progress
        evaluation = candidate and self._play(lambda: self._transport.take_evaluation(wait))
        if candidate is None or evaluation is None:
            return
        self._candidate, counts = None, candidate.counts
        score, info = evaluation.mean_return, evaluation.info(self._run.info_metrics)
        if evaluation.cut_short:
            sentence = (
                "Evaluation episodes did not end, and are scored as far as they went. Give "
                "--max_episode_steps, or raise "
                f"--max_eval_episode_steps={self._run.max_eval_episode_steps}."
            )
            self._reporter.warn_once("cut short", sentence)
        for name in (name for name, mean in info.items() if mean is None):
            self._reporter.warn_once(name, info_metrics.never_seen(name))
        if counts.env_steps:  # Before any play, there is no share to keep to.
            progress.eval_steps += evaluation.env_steps
        progress.scored_at = counts.step
        error = evaluation.standard_error or 0.0
        if progress.best_return is None or score > progress.best_return:
            progress.best_return = score
        found = score, counts.dataset_updates, error, evaluation.exploitability
        if self._is_best(scored := Scored(candidate.weights, counts.env_steps, *found)):
            progress.best_return = score
            self._keep(scored)
        if self._run.baseline and self._baseline_return is None:
            self._baseline_return = self._baseline_on(evaluation).mean_return
        beside = {"baseline": self._baseline_return, "exploitability": evaluation.exploitability}
        self._reporter.report_score(progress.counts, clock(), score, info, counts, beside)

    def score_best_again(self) -> None:
        """On the same episodes, so the score changes only if the environment has been edited."""
        if not (best := self.best) or not self.is_free:
            return
        counts = Counts(best.env_steps, dataset_updates=best.dataset_updates)
        score = self._score_now(
            best.weights, counts, "evaluation", self._run.eval_acting
        ).mean_return
        if score != best.score:
            _log.info("The best checkpoint now scores %.4g, and not %.4g.", score, best.score)
            self._progress.best_return = score
            self._keep(best._replace(score=score))

    def close_run(self, last: Weights) -> dict[str, Any]:
        """The results: the best weights' scores, on episodes that did not choose them."""
        if (best := self.best) and self.is_free:
            return self._ship(best)
        if best is None:  # With nothing to choose by, the last weights stand.
            unscored = {"weights": last, "env_steps": 0, "score": None}
            self._checkpoints.save_best(self._worker_spec.description() | unscored)
        return {"final_return": None}

    def _is_best(self, new: Scored) -> bool:
        """Ties go to the newest weights.

        Self-play keeps improving by less than a match can show, so there two standard errors of a
        difference are a tie. In a contest that calls for a mixed strategy, what wins most from an
        opponent may be the easiest to beat. So only its exploitability can rank one.
        """
        best, spec = self.best, getattr(self._worker_spec, "spec", None)
        if best is None:
            return True
        if spec and spec.competitive and None not in (new.exploitability, best.exploitability):
            return new.exploitability <= best.exploitability  # type: ignore[operator]
        if spec and spec.competitive and spec.unsearchable:
            return True
        luck = 2 * math.sqrt(2) * min(new.error, best.error) * bool(self._run.eval_opponent)
        return new.score >= best.score - luck

    def _ship(self, best: Scored) -> dict[str, Any]:
        """Gives the best weights their best plan, if they have any, and scores the result."""
        run, counts = self._run, self._progress.counts

        def play(
            weights: Weights, acting: Acting = run.eval_acting, stream: str = "final report"
        ) -> Evaluation:
            return self._score_now(weights, counts, stream, acting)

        weights, choice = best.weights, None
        # A drawn action is always the policy's own.
        if not run.eval_sample and (plans := self._worker_spec.agent.plans(weights)):
            choice = plan_selection.choose(plans, lambda x: play(x, stream="planning"))
            weights = choice.weights
            self._save_best(best._replace(weights=weights))
        final = play(weights)
        planning = choice.report(final, play) if choice else None
        result = closing.scores(final, lambda x: play(weights, x), run, self._progress, planning)
        if run.baseline:
            other = self._baseline_on(final)
            result["baseline"] = baseline.compared(run.baseline, final, other, run.info_metrics)
        return result

    def _baseline_on(self, evaluation: Evaluation) -> Evaluation:
        return self._await(Candidate({}, self._progress.counts, baseline_on=evaluation))

    def _score_now(
        self, weights: Weights, counts: Counts, stream: str, acting: Acting
    ) -> Evaluation:
        return self._await(Candidate(weights, counts, stream, acting))

    def _await(self, candidate: Candidate) -> Evaluation:
        self._play(lambda: self._transport.start_evaluation(candidate))
        return self._play(lambda: self._transport.take_evaluation(wait=True))

    def _keep(self, scored: Scored) -> None:
        self.best = scored
        self._save_best(scored)

    def _save_best(self, scored: Scored) -> None:
        self._checkpoints.save_best(self._worker_spec.description() | scored._asdict())
