"""Keeps the warnings that a run prints, for its `summary.json`."""

import contextlib
import logging
from collections.abc import Iterable, Iterator

_MOST_WARNINGS = 100


class _Keeper(logging.Handler):
    def __init__(self, earlier: Iterable[str]) -> None:
        super().__init__(logging.WARNING)
        self.warnings = list(earlier)

    def emit(self, record: logging.LogRecord) -> None:
        if len(self.warnings) < _MOST_WARNINGS and record.getMessage() not in self.warnings:
            self.warnings.append(record.getMessage())


@contextlib.contextmanager
def keeping_warnings(earlier: Iterable[str] = ()) -> Iterator[list[str]]:
    """A list that grows by each new warning of this package."""
    logger, keeper = logging.getLogger("muzero_tf"), _Keeper(earlier)
    logger.addHandler(keeper)
    try:
        yield keeper.warnings
    finally:
        logger.removeHandler(keeper)
