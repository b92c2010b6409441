"""How long one call to the user's environment may take."""

import dataclasses
import math
import time
from typing import Self

DEFAULT_SECONDS = 300.0
HELP = "Stop if one call to the environment, to make, reset, step, clone or close it, takes longer."

# Once time is up, a call is given up only if it is far slower than any of its kind before it.
_SECONDS_WHEN_LATE, _SLOWDOWN_WHEN_LATE = 8.0, 10
_SECONDS_FOR_A_FIRST_CALL = 60.0
_SECONDS_WHEN_STOPPING, _SLOWDOWN_WHEN_STOPPING = 2.0, 2


@dataclasses.dataclass(frozen=True)
class Limits:
    """The stated limit, and the budget that shortens it.

    Attributes:
        seconds: as in `--env_timeout_seconds`.
        ends_at: when the budget runs out, by `time.time()`, which other machines share.
        budget: its flag.
    """

    seconds: float = DEFAULT_SECONDS
    ends_at: float = math.inf
    budget: str = ""

    @classmethod
    def from_now(cls, seconds: float, seconds_left: float | None, budget: str) -> Self:
        """With a budget that has `seconds_left`, if any."""
        ends_at = math.inf if seconds_left is None else time.time() + seconds_left
        return cls(seconds, ends_at, budget)

    def exceeded(self, age: float, longest: float | None, is_stopping: bool) -> str | None:
        """The end of a sentence on why to give up a call, or None while it may go on.

        Args:
            age: for how many seconds it has run.
            longest: the seconds of the slowest of its kind that has returned, if any has.
            is_stopping: whether the run is ending already, as after a signal.
        """
        if age > self.seconds:
            return (
                f", which is past --env_timeout_seconds={self.seconds:g}. Raise that if it is slow "
                "and not stuck."
            )
        if is_stopping and age > _SECONDS_WHEN_STOPPING + _SLOWDOWN_WHEN_STOPPING * (longest or 0):
            return "."
        if time.time() > self.ends_at and age > seconds_when_late(longest):
            return f", and {self.budget} has run out. Raise that if it is slow and not stuck."
        return None


def seconds_when_late(longest: float | None) -> float:
    """How long a call may take once the budget has run out."""
    if longest is None:
        return _SECONDS_FOR_A_FIRST_CALL
    return max(_SECONDS_WHEN_LATE, _SLOWDOWN_WHEN_LATE * longest)
