"""Groups runs by the flags in which they differ, and sums each group up over its seeds."""

import collections
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_RESAMPLES = 2000
# They change nothing that a run learns.
_INCIDENTAL = {
    *("seed", "quiet", "log_every_steps", "histogram_every_steps", "log_frames", "check_memory"),
    *("checkpoint_every_steps", "checkpoint_every_minutes", "profile_at_step", "env_processes"),
    *("info_metrics", "baseline"),
    "recipe",  # The flags that it set are compared one by one.
}
_AVERAGED = ("final_return", "env_steps", "wall_seconds")
_FIRST = ("env", "env_kwargs", "agent")


class Record(NamedTuple):
    """One run, as its text files have it. `curve` is `[evaluations, 3]`: steps, seconds, return."""

    path: Path
    flags: Mapping[str, str]
    summary: Mapping[str, Any]
    curve: np.ndarray

    @property
    def finished(self) -> bool:
        """Whether it has a final score."""
        numbers = (self.summary.get(key) for key in _AVERAGED)
        return self.summary.get("status") == "finished" and all(
            isinstance(x, int | float) for x in numbers
        )


class Group(NamedTuple):
    """Runs that differ only in their seed, and the `copies` of those, which do not count."""

    label: str
    records: list[Record]
    copies: Sequence[Record] = ()

    @property
    def finished(self) -> list[Record]:
        """Those that count towards the means."""
        return [record for record in self.records if record.finished]

    @property
    def baselines(self) -> list[Mapping[str, Any]]:
        """The results of its runs' `--baseline`."""
        return [x.summary["baseline"] for x in self.finished if x.summary.get("baseline")]

    def lead(self) -> tuple[float, float | None] | None:
        """The mean difference from those, and its error: over seeds, or else over episodes."""
        leads = [x["difference"] for x in self.baselines]
        if len(leads) < 2:
            return (leads[0], self.baselines[0]["standard_error"]) if leads else None
        return float(np.mean(leads)), float(np.std(leads, ddof=1) / len(leads) ** 0.5)

    def row(self) -> dict[str, Any]:
        """What the table says of it."""

        def column(key: str) -> np.ndarray:
            return np.array([record.summary[key] for record in self.finished], float)

        row: dict[str, Any] = {"label": self.label, "runs": [str(x.path) for x in self.records]}
        row["scored_on"] = self.records[0].summary.get("scored_on")
        row["copies"] = [str(record.path) for record in self.copies]
        row["unfinished"] = {
            str(record.path): record.summary.get("status", "unknown").replace(
                "finished", "no score"
            )
            for record in self.records
            if not record.finished
        }
        for key in _AVERAGED:
            row[key] = float(column(key).mean()) if self.finished else None
        figures: dict[str, list[float]] = collections.defaultdict(list)
        for record in self.finished:
            info = record.summary.get("info")
            for name, mean in info.items() if isinstance(info, Mapping) else ():
                figures[name] += [] if mean is None else [mean]
        row["info"] = {name: float(np.mean(x)) if x else None for name, x in figures.items()}
        row["lead"] = self.lead()
        enough = len(self.finished) > 1
        return row | {"interval": interval(column("final_return")).tolist() if enough else None}


def grouped(records: Sequence[Record]) -> list[Group]:
    """In the order of their first runs."""
    by_flags = collections.defaultdict(list)
    for record in records:
        flags = {name: text for name, text in record.flags.items() if name not in _INCIDENTAL}
        by_flags[frozenset(flags.items())].append(record)
    settings = [dict(key) for key in by_flags]
    return [
        Group(_label(own, settings), *_without_copies(runs))
        for own, runs in zip(settings, by_flags.values(), strict=True)
    ]


def _without_copies(records: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    """One seed that scored the same at every evaluation is one run, however it came to be twice."""
    distinct: list[Record] = []
    copies: list[Record] = []
    for record in sorted(records, key=lambda each: (not each.finished, -len(each.curve))):
        is_copy = any(
            other.flags.get("seed") == record.flags.get("seed")
            and np.array_equal(other.curve[: len(record.curve), ::2], record.curve[:, ::2])
            for other in distinct
        )
        (copies if is_copy else distinct).append(record)
    return [x for x in records if any(x is kept for kept in distinct)], copies


def _label(own: Mapping[str, str], settings: Sequence[Mapping[str, str]]) -> str:
    """Another agent or environment brings other defaults, so those need no mention."""
    peers = [x for x in settings if all(x.get(key) == own.get(key) for key in ("env", "agent"))]
    names = [name for name in _FIRST if any(other.get(name) != own.get(name) for other in settings)]
    names += [
        name
        for name in sorted(own.keys() - _FIRST)
        if any(other.get(name) != own[name] for other in peers)
    ]
    if all(other.get("schedule_steps") == other.get("max_env_steps") for other in peers):
        names = [name for name in names if name != "schedule_steps"]
    words = [
        own[name] if name in _FIRST else f"{name}={own[name]}" for name in names if name in own
    ]
    return " ".join(filter(None, words)) or own.get("agent", "")


def interval(samples: np.ndarray) -> np.ndarray:
    """`[2, ...]` the 95% bootstrap interval of the mean of `[seeds, ...]` samples."""
    # SciPy's refuses a group with one seed, whose curve is drawn too.
    count = len(samples)
    weights = np.random.default_rng(0).multinomial(count, [1 / count] * count, _RESAMPLES) / count
    return np.percentile(np.tensordot(weights, samples, 1), [2.5, 97.5], axis=0)
