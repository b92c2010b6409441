"""What `check` prints, and what a new run stops for or warns of."""

from typing import Literal, NamedTuple

Level = Literal["error", "warning", "ok"]


class Finding(NamedTuple):
    """`level` is "error" if training would stop, "warning" if it may suffer, and else "ok"."""

    level: Level
    topic: str
    message: str
