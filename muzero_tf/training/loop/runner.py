"""The training loop. It knows neither which agent it runs nor where the workers are."""

import contextlib
import dataclasses
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from muzero_tf.core.contract import ActorOutput, Learner
from muzero_tf.envs import rules
from muzero_tf.envs.hangs import watchdog
from muzero_tf.errors import EnvironmentCrash, EnvironmentHang, UserError
from muzero_tf.networks.weights import Weights
from muzero_tf.reporting.reporter import Reporter
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training.estimation.steps import Steps
from muzero_tf.training.interrupts import Interrupted, Interrupts
from muzero_tf.training.loop import closing, health
from muzero_tf.training.loop.judge import Judge
from muzero_tf.training.loop.log_judge import LogJudge
from muzero_tf.training.loop.progress import Callback, Progress
from muzero_tf.training.workers.env_worker import EnvWorkerSpec
from muzero_tf.training.workers.transport import Transport
from muzero_tf.training.workers.worker import WorkerSpec

T = TypeVar("T")

_FAILURE_WINDOW = 100_000  # Environment steps.
_RECENT_EPISODES = 100

_log = logging.getLogger(__name__)


class Runner:
    """Moves segments and weights, holds the ratio of updates to steps, evaluates, logs and saves.

    What affects learning depends on counters alone, never on the clock.
    """

    def __init__(
        self,
        worker_spec: WorkerSpec,
        directory: RunDirectory,
        learner: Learner,
        transport: Transport,
        reporter: Reporter,
        interrupts: Interrupts,
        progress: Progress,
        published: Weights,
        began: float,
        warnings: list[str],
        callback: Callback | None = None,
    ) -> None:
        self._worker_spec = worker_spec
        self._run, self._agent = worker_spec.settings.run, worker_spec.settings.agent
        self._directory, self._learner, self._transport = directory, learner, transport
        self._reporter, self._interrupts = reporter, interrupts
        self._progress, self._published = progress, published
        self._clock_zero = began - progress.wall_seconds
        self._saved_at, self._warnings = time.monotonic(), warnings
        self._callback, self._asked_to_stop = callback, False
        self._second_thread = ThreadPoolExecutor(1)
        self._learning: Future[None] | None = None
        self._crashes: list[int] = []  # The step counts at which environments raised of late.
        self._holds_evaluation = False
        parts = worker_spec, directory.checkpoints, transport, reporter, progress
        self._judge: Judge | LogJudge = Judge(*parts, self._play)
        if isinstance(worker_spec, EnvWorkerSpec) and (logs := directory.checkpoints.read_logs()):
            steps = Steps.from_state(logs)
            self._judge = LogJudge(worker_spec, directory.checkpoints, reporter, progress, steps)

    def run(self) -> None:
        """Trains until a budget ends. `summary.json` then holds the result."""
        watch = watchdog.current()
        watch.limits, watch.rescue = self._run.call_limits(self._spent()), self._rescue
        try:
            self._save("running")
            self._judge.score_best_again()
            is_warm = self._run.init_from and not rules.is_named(self._run.init_from)
            if is_warm and self._judge.is_free and not self._judge.best and not self._progress.step:
                self._judge.start(self._learner.get_weights())  # It must end with nothing worse.
            while (reason := self._evaluate_and_check()) is None:
                self._interrupts.check()
                with self._profiling_if_due():
                    self._advance()
            self._finish(reason)
        except Interrupted as interruption:
            self._save("interrupted")
            _log.warning("Interrupted, and %s", self._where_saved())
            raise interruption.as_usual() from None
        except Exception:
            with contextlib.suppress(OSError, UserError):
                self._directory.write_summary(self._summary("failed"))
            raise
        finally:
            watch.rescue = None
            self._second_thread.shutdown()
        if cause := self._why_untrained(reason):
            raise UserError(
                f"The run {cause}, so the agent is untrained. It is saved. Raise --{reason}, and "
                f"resume it with --run_dir={self._directory.name}."
            )

    def _advance(self) -> None:
        """Learns a little, and does what falls due."""
        before = self._progress.step
        if self._is_on_dataset:
            self._learn_from_dataset()
        else:
            self._play_and_learn()
        self._show_progress()
        if self._passed(self._run.log_every_steps, before):
            self._report()
        if self._passed(self._run.histogram_every_steps, before):
            self._report_histograms()
        overdue = time.monotonic() - self._saved_at >= 60 * self._run.checkpoint_every_minutes
        if overdue or self._passed(self._run.checkpoint_every_steps, before):
            self._save("running")

    @property
    def _is_on_dataset(self) -> bool:
        """Whether play has yet to begin, and updates on the dataset are still due."""
        due, progress = self._agent.pacing.dataset_updates, self._progress
        return due is None or (not progress.env_steps and progress.dataset_updates < due)

    def _learn_from_dataset(self) -> None:
        if not self._learner.can_update:
            raise UserError(
                "The dataset was lost with replay. Start a run with it and --init_from."
            )
        with self._reporter.timing("learn"):
            self._progress.dataset_updates += self._update()
            self._publish()

    def _play_and_learn(self) -> None:
        """Takes in one segment, and makes the updates that it earns."""
        progress, pacing, reporter = self._progress, self._agent.pacing, self._reporter
        before = progress.env_steps
        output = self._collect_beside_updates()
        progress.env_steps += output.env_steps
        returns, lengths = (
            np.ravel(output.metrics.get(f"actor/{tag}", ())).tolist()
            for tag in ("return", "episode_length")
        )
        ended = zip(returns, lengths, strict=True)
        reporter.episodes.write(progress.env_steps, progress.episodes + 1, ended)
        progress.episodes += output.episodes
        progress.recent_returns = (progress.recent_returns + returns)[-_RECENT_EPISODES:]
        self._holds_evaluation = output.holds_evaluation
        reporter.record(output.metrics)
        for topic, sentence in output.warnings.items():
            self._reporter.warn_once(topic, sentence)

        with reporter.timing("learn"):
            self._learner.observe(output.segment)
        if pacing.steps_per_update:
            past_warmup = max(progress.env_steps - max(before, pacing.warmup_steps), 0)
            progress.update_credit += past_warmup / pacing.steps_per_update
        if not pacing.overlap:
            self._learn()

    def _collect_beside_updates(self) -> ActorOutput:
        """The next segment. With overlap, the last one's updates run meanwhile.

        Neither side reads what the other writes, and both end here, so timing changes no result.
        """
        weights, env_steps = self._published, self._progress.env_steps
        if self._agent.pacing.overlap:
            # The first segment compiles the policy, so the learner compiles beside it.
            work = self._learn if self._learning else self._compile_and_learn
            self._learning = self._second_thread.submit(work)
        with self._reporter.timing("collect"):
            output = self._play(lambda: self._transport.next_output(weights, env_steps))
        self._wait_for_updates()
        return output

    def _wait_for_updates(self) -> None:
        if self._learning:
            self._learning.result()

    def _compile_and_learn(self) -> None:
        with self._reporter.timing("learn"):
            self._learner.compile()
        self._learn()

    def _learn(self) -> None:
        """Makes the updates that have been earned, and publishes weights if they are due."""
        progress, pacing, learner = self._progress, self._agent.pacing, self._learner
        cost = 1 if pacing.steps_per_update else 0  # Without a ratio, updates need no credit.
        with self._reporter.timing("learn"):
            while learner.can_update and progress.update_credit >= cost * learner.updates_per_call:
                if pacing.max_updates and progress.updates >= pacing.max_updates:
                    break
                progress.update_credit -= cost * self._update()
            if progress.updates - progress.published_at_update >= pacing.weights_every_updates:
                self._publish()

    def _update(self) -> int:
        """Calls the learner once, and returns the count of updates that it made."""
        progress, learner = self._progress, self._learner
        if last := self._agent.pacing.max_updates:
            learner.limit_updates(last - progress.updates)
        made = learner.updates_per_call
        self._reporter.record(learner.update(progress.env_steps))
        progress.updates += made
        return made

    def _publish(self) -> None:
        self._published = self._learner.exploring_weights()
        self._progress.published_at_update = self._progress.updates

    def _evaluate_and_check(self) -> str | None:
        """Starts an evaluation if one is due, takes in a score, and says whether to stop."""
        progress = self._progress
        is_free = self._judge.is_free and not self._holds_evaluation
        if is_free and self._passed(self._agent.eval_every_steps, progress.eval_considered_at):
            all_steps = progress.env_steps + progress.eval_steps
            if progress.eval_steps <= self._run.max_eval_share * all_steps:
                self._judge.start(self._learner.get_weights())
            progress.eval_considered_at = progress.step
        self._judge.take_score(not progress.env_steps, self._seconds)
        self._call_back()
        return self._stop_reason()

    def _finish(self, reason: str) -> None:
        """Scores the last weights, and then the best again on episodes that did not choose it."""
        progress, judge, ended = self._progress, self._judge, self._seconds()
        closing.warn_if_cut_short(reason, progress.updates)
        _log.info("Training has ended. Scoring the agent comes on top of the budget.")
        judge.take_score(True, self._seconds)
        if judge.is_free and reason != "stop_at_return" and progress.scored_at != progress.step:
            judge.start(self._learner.get_weights())
            judge.take_score(True, self._seconds)
        self._report()
        self._report_histograms()
        self._show_progress()
        self._call_back()
        status = "untrained" if self._why_untrained(reason) else "finished"
        result = judge.close_run(self._learner.get_weights())
        progress.closing_seconds += self._seconds() - ended
        self._save(status, stop_reason=reason, **result)

    def _why_untrained(self, reason: str) -> str:
        """Empty if the agent has learned, has another run's weights, or is as good as was asked."""
        progress, learner = self._progress, self._learner
        is_warm = self._run.init_from and not progress.began_anew
        if is_warm or reason in ("stop_at_return", "callback"):
            return ""
        if not progress.updates and 1 <= progress.update_credit < learner.updates_per_call:
            return "earned fewer updates than --updates_per_call"
        return "ended in its warm-up" if not progress.updates or learner.warming_up else ""

    def _call_back(self) -> None:
        """Shows the callback the newest line of `metrics.jsonl`, if it has not seen that."""
        row = self._reporter.take_row()
        if row and self._callback:
            try:
                self._asked_to_stop |= bool(self._callback(row))
            except BaseException as error:  # Ray Tune stops a trial by raising SystemExit here.
                self._save("failed" if isinstance(error, Exception) else "interrupted")
                raise

    def _play(self, call: Callable[[], T]) -> T:
        """Calls the workers. If they fail for good, the learner is still sound, and is saved."""
        while True:
            try:
                return call()
            except (Exception, EnvironmentHang) as error:
                if isinstance(error, EnvironmentHang) and self._interrupts.is_pending:
                    _log.warning("%s", error)
                self._interrupts.check()  # A signal to every process may be what broke them.
                if isinstance(error, EnvironmentCrash) and self._tolerate(error):
                    continue
                self._save("failed")
                if isinstance(error, EnvironmentCrash):
                    error.add_note(
                        f"That is more exceptions in {_FAILURE_WINDOW:,} steps than --max_failures="
                        f"{self._run.max_failures} allows. A checkpoint was {self._where_saved()}"
                    )
                else:
                    _log.warning("Stopped, and %s", self._where_saved())
                raise

    def _rescue(self) -> None:
        """Saves from another thread, while this one is stuck in the middle of some episodes."""
        self._save("failed", with_episodes=False)
        _log.warning("Stopped, and %s", self._where_saved())

    def _where_saved(self) -> str:
        return (
            f"saved at step {self._progress.step:,}. To resume, train with "
            f"--run_dir={self._directory.name}"
        )

    def _tolerate(self, crash: EnvironmentCrash) -> bool:
        now = self._progress.env_steps
        self._crashes = [then for then in self._crashes if now - then < _FAILURE_WINDOW] + [now]
        if len(self._crashes) > self._run.max_failures:
            return False
        _log.warning("%s. Making new environments.", str(crash).splitlines()[0])
        return True

    def _profiling_if_due(self) -> contextlib.AbstractContextManager:
        step = self._run.profile_at_step
        segment = self._agent.steps_per_segment
        due = step is not None and 0 <= self._progress.step - step < segment
        return self._reporter.summaries.profiling() if due else contextlib.nullcontext()

    def _passed(self, interval: int | None, since: int) -> bool:
        """Whether the step count has reached a multiple of `interval` after `since`."""
        return interval is not None and self._progress.step // interval > since // interval

    def _stop_reason(self) -> str | None:
        progress = self._progress
        stop_reason = self._worker_spec.settings.stop_reason
        reason = stop_reason(
            progress.env_steps, progress.updates, self._spent(), progress.best_return
        )
        spent = (flag for flag, left in self._learner.updates_left.items() if left <= 0)
        return reason or next(spent, "callback" if self._asked_to_stop else None)

    def _show_progress(self) -> None:
        step, updates = self._progress.step, self._progress.updates
        budgets = self._learner.updates_left.values() if updates else ()
        self._reporter.bar.advance_to(step, [step + left * step // updates for left in budgets])

    def _seconds(self) -> float:
        return round(time.monotonic() - self._clock_zero, 3)

    def _spent(self) -> float:
        """The seconds that count against `--max_minutes`."""
        return self._seconds() - self._progress.closing_seconds

    def _report(self) -> None:
        progress = self._progress
        counters = {"actor/games": progress.episodes}
        counters |= {f"{name}/size": len(table) for name, table in self._learner.tables.items()}
        values = self._reporter.report(progress.counts, self._seconds(), counters)
        health.check_divergence(self._published, values)

    def _report_histograms(self) -> None:
        learner = self._learner
        self._reporter.report_histograms(self._progress.step, learner.histograms, learner.images)

    def _save(self, status: str, with_episodes: bool = True, **result: Any) -> None:
        self._wait_for_updates()
        with self._reporter.timing("checkpoint"):
            self._progress.wall_seconds = self._seconds()
            state = {
                **self._worker_spec.description(),
                "weights": self._learner.get_weights(),
                "env_steps": self._progress.env_steps,
                "step": self._progress.step,
                "progress": dataclasses.asdict(self._progress),
                "learner": self._learner.get_state(),
                "published": self._published,
                "workers": self._transport.get_state() if with_episodes else None,
                "event_files": self._reporter.summaries.sizes(),
            }
            self._directory.checkpoints.save(
                state, self._learner.tables, self._run.keep_checkpoints
            )
            self._directory.write_summary(self._summary(status) | result)
        self._saved_at = time.monotonic()

    def _summary(self, status: str) -> dict[str, Any]:
        best = self._judge.best
        return {
            "status": status,
            "env_steps": self._progress.env_steps,
            "updates": self._progress.updates,
            "wall_seconds": self._seconds(),
            "closing_seconds": round(self._progress.closing_seconds, 3),
            "best_return": best and best.score,
            "best_env_steps": best and best.env_steps,
            "warnings": self._warnings,
        }
