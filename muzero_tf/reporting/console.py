"""The terminal: a progress bar, and log lines that do not tear it."""

import collections
import contextlib
import logging
import sys
import time
from collections.abc import Iterator, Mapping, Sequence

from tqdm import tqdm

_RATE_SECONDS = 10
# The first long pauses are taken for compiling, which says nothing of the time that is left.
_COMPILATIONS, _PAUSE_SECONDS = 2, 2


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + self.format(record), file=sys.stderr)


@contextlib.contextmanager
def showing_logs(quiet: bool = False) -> Iterator[None]:
    """Prints the package's log lines on standard error; if `quiet`, warnings only."""
    logger, handler = logging.getLogger("muzero_tf"), _Handler()
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


@contextlib.contextmanager
def reserving_stdout() -> Iterator[None]:
    """Shows the log, and keeps standard output for a result, whatever an environment prints."""
    with showing_logs(), contextlib.redirect_stdout(sys.stderr):
        yield


class ProgressBar:
    """Shows the returns, steps per second, the time left in the tighter budget, and losses."""

    def __init__(
        self, start: int, total: int, seconds_left: float | None, quiet: bool, unit: str = "steps"
    ) -> None:
        self._total, self._unit = total, unit
        self._recent: collections.deque[tuple[float, int]] = collections.deque()
        self._pauses = _COMPILATIONS
        self._began = time.monotonic()
        self._seconds_left = seconds_left
        self._returns: dict[str, float] = {}
        self._losses: dict[str, float] = {}
        self._bar = tqdm(
            total=total,
            initial=min(start, total),
            bar_format="{percentage:3.0f}%|{bar}| {n:,}/{total:,} " + unit + "{postfix}",
            mininterval=0.2 if sys.stderr.isatty() else 30,  # A log file needs few copies.
            miniters=1,
            dynamic_ncols=True,
            disable=quiet,
        )

    def show_return(self, label: str, value: float) -> None:
        """Replaces the return shown under `label`."""
        self._returns[label] = value

    def show_losses(self, losses: Mapping[str, float]) -> None:
        """Takes the terms by name. They come last, so that a narrow terminal cuts them first."""
        self._losses |= losses

    def advance_to(self, env_steps: int, ends: Sequence[int] = ()) -> None:
        """Moves the bar. `ends` are the steps at which other budgets seem due to run out."""
        total = self._bar.total = min([self._total, *ends])
        elapsed = time.monotonic() - self._began
        parts = [f"{label} {value:.4g}" for label, value in self._returns.items()]
        # The rate is that of the last few seconds, so that start-up soon stops counting.
        if self._pauses and self._recent and elapsed - self._recent[-1][0] > _PAUSE_SECONDS:
            self._pauses -= 1
            self._recent.clear()
        self._recent.append((elapsed, env_steps))
        while len(self._recent) > 2 and elapsed - self._recent[1][0] > _RATE_SECONDS:
            self._recent.popleft()
        then, steps_then = self._recent[0]
        if env_steps > steps_then and elapsed > then:
            rate = (env_steps - steps_then) / (elapsed - then)
            left = (total - env_steps) / rate
            if self._seconds_left is not None:
                left = min(left, self._seconds_left - elapsed)
            parts += [f"{rate:,.0f} {self._unit}/s", f"{tqdm.format_interval(max(left, 0))} left"]
        terms = sorted(self._losses, key=lambda name: name != "total")
        if terms:
            parts.append("loss: " + " ".join(f"{name} {self._losses[name]:.3g}" for name in terms))
        self._bar.set_postfix_str(", ".join(parts), refresh=False)
        self._bar.update(min(env_steps, total) - self._bar.n)

    def close(self) -> None:
        """Leaves the bar as it stands."""
        self._bar.close()
