"""The scores that close a run: its best weights' on fresh episodes, and those to judge that by."""

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from muzero_tf.core.contract import Acting, Evaluation, Paired
from muzero_tf.training.config import RunConfig
from muzero_tf.training.loop.health import see
from muzero_tf.training.loop.progress import Progress

_FAR = 0.25  # A share of the larger of two scores.
_SURE = 3  # Standard errors.
_FEWEST_UPDATES, _FEWEST_STEPS = 50, 1000  # After fewer, nobody expects it to have learned.

_log = logging.getLogger(__name__)


def warn_if_cut_short(stop_reason: str, updates: int) -> None:
    """A short budget of time can go almost wholly to starting, which no user expects."""
    if stop_reason == "max_minutes" and 0 < updates < _FEWEST_UPDATES:
        _log.warning(
            "The time ran out after only %d updates, so the agent has hardly learned. "
            "Starting and compiling count too. Raise --max_minutes, and resume the run.",
            updates,
        )


def scores(
    final: Evaluation,
    evaluate: Callable[[Acting], Evaluation],
    run: RunConfig,
    progress: Progress,
    planning: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """The results in `summary.json`. `evaluate` plays the episodes of `final` in another way."""
    result: dict[str, Any] = {
        "final_return": final.mean_return,
        "standard_error": final.standard_error,
        "info": final.info(run.info_metrics),
    } | ({"planning": planning} if planning else {})
    if final.exploitability is not None:
        result["exploitability"] = final.exploitability
    if run.has_own_tasks:
        return result
    by_chance, exploring = evaluate("random"), progress.recent_returns
    paired = Paired.of(final.returns, by_chance.returns)
    result["random_return"] = float(np.mean(by_chance.returns[: paired.episodes]))
    had_time = progress.updates >= _FEWEST_UPDATES and progress.step >= _FEWEST_STEPS
    # An equilibrium need not beat a random opponent: in rock, paper, scissors it does not.
    is_mixed = run.eval_sample and run.eval_opponent
    if had_time and not is_mixed and paired.episodes > 1 and not paired.is_ahead:
        verdict = "is no better" if paired.lead <= 0 else "cannot yet be told apart"
        _log.warning(
            "On the same %d episodes, the agent's score less a random policy's is %.4g, with a "
            "standard error of %.2g. So it %s. %s",
            *(paired.episodes, paired.lead, paired.error, verdict, see("No better than random")),
        )
    # In self-play, the actors' returns say nothing of their strength.
    falls_short = not (run.eval_sample or run.eval_opponent) and _is_far_below(
        final.returns, exploring
    )
    if falls_short and planning and _is_far_below(final.returns, [planning["policy_return"]] * 2):
        _log.warning(
            "The plan that ships scores %.4g, far below the %.4g of its policy alone. Load the "
            "agent with num_simulations=0. A run with no --horizon ships a plan only if it helps.",
            *(final.mean_return, planning["policy_return"]),
        )
    elif falls_short:
        sampled = evaluate("sampled")
        result["sampled_return"] = sampled.mean_return
        advice = (
            f"Drawing its actions scores {sampled.mean_return:.4g}: use act(sample=True), and "
            "--sample to evaluate and export. --eval_sample picks the best checkpoint that way."
            if _is_far_below(final.returns, sampled.returns)
            else f"Drawing its actions scores {sampled.mean_return:.4g}, which is little better."
        )
        if not (run.eval_env or run.eval_env_kwargs) or "--sample" in advice:
            _log.warning(
                "The greedy agent scores %.4g, far below the %.4g of its exploring play. It may be "
                "stuck in a loop, or unable to tell states apart, which --history can mend. %s",
                *(final.mean_return, np.mean(exploring), advice),
            )
    return result


def _is_far_below(returns: Sequence[float], others: Sequence[float]) -> bool:
    if len(others) < 2:
        return False
    means = np.mean(returns), np.mean(others)
    error = math.sqrt(sum(np.var(x) / len(x) for x in (returns, others)))  # Of their difference.
    return bool(means[1] - means[0] > max(_FAR * np.abs(means).max(), _SURE * error))
