"""Times two sides in turn, so that a change in the machine's speed meets both."""

import statistics
from collections.abc import Callable, Sequence


def in_turn(rounds: int, *sides: Callable[[], float]) -> list[list[float]]:
    """Each side's measurements."""
    return [
        list(column)
        for column in zip(*([side() for side in sides] for _ in range(rounds)), strict=True)
    ]


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(above, below, strict=True)]


def spread(values: Sequence[float], scale: float = 1.0) -> str:
    """The median and the range."""
    low, middle, high = (scale * x for x in (min(values), statistics.median(values), max(values)))
    show = (lambda x: f"{x:,.0f}") if middle >= 100 else (lambda x: f"{x:.3g}")
    return f"{show(middle)} ({show(low)} to {show(high)})"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*columns: str) -> None:
    print()
    row(*columns)
    print("|" + "---|" * len(columns))
