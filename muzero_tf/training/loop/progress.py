"""A run's counters, and what a run returns."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from muzero_tf.reporting.counts import Counts

Callback = Callable[[dict[str, float]], Any]  # Takes a report. A true result stops the run.


@dataclasses.dataclass
class Progress:
    """The runner's own state. Checkpoints hold it whole.

    Attributes:
        env_steps: steps that the learner has received.
        episodes: episodes that ended among them.
        updates: gradient steps.
        update_credit: updates that the steps so far have earned and that are not yet made.
        published_at_update: `updates` when the actors last got weights.
        eval_steps: steps spent on evaluation.
        eval_considered_at: `step` when an evaluation was last started or skipped.
        scored_at: `step` of the weights that were scored last.
        best_return: the highest score.
        wall_seconds: time spent, over all resumes.
        closing_seconds: the part of that which went to closing scores, and not to the budget.
        dataset_updates: the updates that were made on a dataset, before any play.
        recent_returns: those of the actors' last episodes.
        began_anew: whether a warm start fell back on new weights.
    """

    env_steps: int = 0
    episodes: int = 0
    updates: int = 0
    update_credit: float = 0.0
    published_at_update: int = 0
    eval_steps: int = 0
    eval_considered_at: int = 0
    scored_at: int | None = None
    best_return: float | None = None
    wall_seconds: float = 0.0
    closing_seconds: float = 0.0
    dataset_updates: int = 0
    recent_returns: list[float] = dataclasses.field(default_factory=list)
    began_anew: bool = False

    @property
    def counts(self) -> Counts:
        """Those that reports carry."""
        return Counts(self.env_steps, self.updates, self.dataset_updates)

    @property
    def step(self) -> int:
        """Environment steps and dataset updates. The intervals between things count both."""
        return self.counts.step


@dataclasses.dataclass(frozen=True)
class Run:
    """A finished run, as in its `summary.json`. It can stand wherever its folder's path can.

    Attributes:
        run_dir: the folder. If that was given as a URL, it is a string.
        status: "finished".
        stop_reason: the flag that ended it, or "callback".
        env_steps: environment steps trained on.
        updates: gradient steps.
        wall_seconds: time spent, over all resumes.
        best_return: the best checkpoint's score when it was chosen.
        final_return: its score on fresh episodes, which the choice has not flattered. Both
            are None for a run on logs that had no environment to play.
        standard_error: that of `final_return`.
        random_return: the score of uniformly random legal actions.
        info: by name, the mean of each of `--info_metrics` over those fresh episodes.
        warnings: those that it printed, over all resumes.
        planning: for `lookahead`, the `horizon` that ships or None, and on those fresh episodes
            the `policy_return`, and the plan's `gain` over it with its `standard_error`.
        baseline: with `--baseline`, its `mean_return` on them, and the agent's `difference` from
            that with its `standard_error`.
        estimate: for a run with no environment, what `evaluate(dataset=...)` gives.
        exploitability: for a mixed strategy in a small game of OpenSpiel, as `evaluate` gives it.
    """

    run_dir: Path
    status: str
    stop_reason: str
    env_steps: int
    updates: int
    wall_seconds: float
    best_return: float
    final_return: float
    standard_error: float | None = None
    exploitability: float | None = dataclasses.field(default=None, kw_only=True)
    random_return: float | None = None
    info: dict[str, float | None] = dataclasses.field(default_factory=dict, hash=False)
    warnings: list[str] = dataclasses.field(default_factory=list, hash=False)
    planning: dict[str, Any] | None = dataclasses.field(default=None, hash=False)
    baseline: dict[str, Any] | None = dataclasses.field(default=None, hash=False)
    estimate: dict[str, Any] | None = dataclasses.field(default=None, hash=False)

    def __fspath__(self) -> str:
        return str(self.run_dir)
