"""Averages metrics between reports, and sends each report to every destination."""

import collections
import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from muzero_tf.reporting.console import ProgressBar
from muzero_tf.reporting.counts import Counts
from muzero_tf.reporting.episode_log import EpisodeLog
from muzero_tf.reporting.metrics_log import MetricsLog
from muzero_tf.reporting.summaries import Summaries

Arrays = Callable[[], Mapping[str, np.ndarray]]

_log = logging.getLogger(__name__)


class Reporter:
    """Owns the destinations."""

    def __init__(
        self,
        log: MetricsLog,
        episodes: EpisodeLog,
        summaries: Summaries,
        bar: ProgressBar,
        counts: Counts,
    ) -> None:
        self._log, self.episodes, self.summaries, self.bar = log, episodes, summaries, bar
        self._samples: dict[str, list[Any]] = collections.defaultdict(list)
        self._stage_seconds: dict[str, float] = collections.defaultdict(float)
        self._previous = (time.perf_counter(), counts)
        self._histograms_at = counts.step
        self._row: dict[str, float] = {}
        self._warned_of: set[str] = set()

    def record(self, metrics: Mapping[str, Any]) -> None:
        """Adds numbers, or arrays of them, to the averages of the next report."""
        for tag, samples in metrics.items():
            self._samples[tag].append(samples)

    @contextlib.contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Counts the time spent inside towards `time/<stage>_seconds`."""
        began = time.perf_counter()
        try:
            yield
        finally:
            self._stage_seconds[stage] += time.perf_counter() - began

    def report(
        self, counts: Counts, wall_seconds: float, counters: Mapping[str, float]
    ) -> dict[str, float]:
        """Writes and returns the averages, throughput and stage times since the last report."""
        now, (then, before) = time.perf_counter(), self._previous
        if counts.step == before.step:
            return {}
        values = dict(counters)
        for tag, samples in self._samples.items():
            if (joined := np.concatenate(samples, axis=None)).size:
                values[tag] = float(joined.mean())
        for name in ("env_steps", "updates"):
            made = getattr(counts, name) - getattr(before, name)
            values[f"throughput/{name}_per_second"] = made / (now - then)
        values |= {f"time/{stage}_seconds": spent for stage, spent in self._stage_seconds.items()}
        self._samples.clear()
        self._stage_seconds.clear()
        self._previous = (now, counts)
        self._write(counts, {"wall_seconds": wall_seconds, "updates": counts.updates, **values})
        self.summaries.scalars(counts.step, values)
        if "actor/return" in values:
            self.bar.show_return("return", values["actor/return"])
        self.bar.show_losses({k[5:]: x for k, x in values.items() if k.startswith("loss/")})
        return values

    def report_histograms(self, step: int, histograms: Arrays, images: Arrays) -> None:
        """Writes histograms and images, unless this step count has them already."""
        if step != self._histograms_at:
            self._histograms_at = step
            self.summaries.histograms(step, histograms())
            self.summaries.images(step, images())

    def report_score(
        self,
        now: Counts,
        wall_seconds: float,
        score: float,
        info: Mapping[str, Any],
        of: Counts,
        beside: Mapping[str, float | None],
    ) -> None:
        """Writes an evaluation of the weights from the counts `of`, which may lie behind."""
        figures = {f"eval_info/{name}": x for name, x in info.items() if x is not None}
        row = {"wall_seconds": wall_seconds, "eval_return": score, "eval_env_steps": of.env_steps}
        figures |= {f"evaluation/{name}": x for name, x in beside.items() if x is not None}
        self._write(now, row | figures)
        self.summaries.scalars(of.step, {"evaluation/return": score, **figures})
        self.bar.show_return("evaluation", score)

    def report_estimate(self, now: Counts, wall_seconds: float, estimate: float) -> None:
        """Writes what logs say of the newest weights."""
        self._write(now, {"wall_seconds": wall_seconds, "evaluation/estimate": estimate})
        self.summaries.scalars(now.step, {"evaluation/estimate": estimate})
        self.bar.show_return("estimate", estimate)

    def warn_once(self, topic: str, sentence: str) -> None:
        """Shows the first warning of each topic."""
        if topic not in self._warned_of:
            self._warned_of.add(topic)
            _log.warning("%s", sentence)

    def take_row(self) -> dict[str, float]:
        """The newest line of the log, or nothing if it has not changed since the last call."""
        row, self._row = self._row, {}
        return row

    def close(self) -> None:
        """Closes the destinations."""
        self.bar.close()
        self.summaries.close()

    def _write(self, counts: Counts, values: Mapping[str, Any]) -> None:
        logged = {"dataset_updates": counts.dataset_updates} if counts.dataset_updates else {}
        self._row = self._log.write(counts.env_steps, {**logged, **values})
