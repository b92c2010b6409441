"""Reads the times of a table's rows, in whatever spelling."""

import re
import warnings
from typing import Any

import numpy as np

from muzero_tf.envs.logs.tables.reading import Table, numbers, pandas
from muzero_tf.errors import UserError

_SAMPLE, _MOST_SPELLINGS = 500, 4
_TWO_DIGIT_YEARS = [
    f"{first}{mark}{second}{mark}%y{clock}"
    for first, second, marks in (("%d", "%m", "./-"), ("%m", "%d", "/-"), ("%d", "%b", "-"))
    for mark in marks
    for clock in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
]


def read(table: Table, names: list[str]) -> tuple[np.ndarray, bool]:
    """`[rows]` numbers, with NaN for no time, and whether they are the seconds of dates."""
    pd, column = pandas(), table.frame[names[0]]
    if len(names) == 1 and column.dtype.kind in "Mm":
        return _seconds(column), column.dtype.kind == "M"
    sample = Table(table.frame[names[:1]].dropna().head(_SAMPLE), table.decimal)
    if len(names) == 1 and 2 * np.isfinite(numbers(sample, names[0])).sum() >= len(sample.frame):
        return numbers(table, names[0]), False
    text = column.astype("str").str.strip()
    for name in names[1:]:
        text += " " + table.frame[name].astype("str").str.strip()
    if text.head(_SAMPLE).str.fullmatch(r"\d+:\d\d(:[\d.]+)?").mean() > 0.5:  # Times of day.
        text = text.where(text.str.count(":") == 2, text + ":00")
        return _seconds(pd.to_timedelta(text, errors="coerce")), False
    seconds, day_first = np.full(len(text), np.nan), None
    for _ in range(_MOST_SPELLINGS):  # A spreadsheet leaves out the time at midnight.
        left = np.flatnonzero(np.isnan(seconds) & text.notna().to_numpy())
        if not (len(left) and (formats := _formats(text.iloc[left], day_first))):
            break
        tried = [_parsed(text.iloc[left], x) for x in formats]
        counts = [np.isfinite(x).sum() for x in tried]
        best = int(np.argmax(counts))
        for other, count in zip(tried, counts, strict=True):
            if count == counts[best] and len(odd := np.flatnonzero(abs(other - tried[best]) > 0)):
                raise UserError(
                    f"In the column {names[0]!r}, {text.iloc[left[odd[0]]]!r} may have the day "
                    "first or the month. Save the dates as in 2025-12-31."
                )
        seconds[left] = tried[best]
        day_first = _is_day_first(formats[best]) if day_first is None else day_first
    return seconds, True


def _formats(text: Any, day_first: bool | None) -> list[str]:
    """Those that read the most of a sample. A year that comes first is followed by the month."""
    sample = text.iloc[:: max(len(text) // _SAMPLE, 1)]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        guessed = {
            pandas().tseries.api.guess_datetime_format(x, dayfirst=first)
            for x in sample.iloc[:: max(len(sample) // 8, 1)]
            for first in (False, True)
        }
    known = sorted(x for x in guessed if x and not re.match(r"%Y.?%d|%m\.%d", x))
    known = [
        x
        for x in known or _TWO_DIGIT_YEARS
        if day_first in (None, _is_day_first(x)) or _is_day_first(x) is None
    ]
    counts = [np.isfinite(_parsed(sample, x)).sum() for x in known]
    return [x for x, count in zip(known, counts, strict=True) if count == max(counts) > 0]


def _is_day_first(spelling: str) -> bool | None:
    return {"%d%m": True, "%m%d": False}.get("".join(re.findall("%.", spelling)[:2]))


def _parsed(text: Any, spelling: str) -> np.ndarray:
    spelling = "ISO8601" if spelling.startswith("%Y-%m-%d") and "%p" not in spelling else spelling
    return _seconds(pandas().to_datetime(text, format=spelling, errors="coerce", utc=True))


def _seconds(column: Any) -> np.ndarray:
    if column.dtype.kind == "M":
        column = column - pandas().Timestamp(0, tz=column.dt.tz)
    return column.dt.total_seconds().to_numpy(float, na_value=np.nan)
