"""Sorts a table's rows, and cuts them into episodes at gaps and at rows that cannot be used."""

import collections
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from muzero_tf.envs import entries
from muzero_tf.envs.entries import Entry
from muzero_tf.envs.logs.episodes import Cuts, Dataset
from muzero_tf.envs.logs.tables import columns, times
from muzero_tf.envs.logs.tables.columns import Roles
from muzero_tf.envs.logs.tables.reading import FILE, OVERFLOW, Table, numbers, pandas
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError

_HAIR = 0.01  # The share of its range by which a reading may pass a bound, and be clipped.
_GAP = 1.5  # Times the usual step.
_MOST_DROPPED, _NAMES_SHOWN = 0.2, 30
_LARGEST = float(np.finfo(np.float32).max)
_ALONE = "no usable row comes before or after it"


class _Faults:
    """The first reason against each row."""

    def __init__(self, rows: int) -> None:
        self.reasons, self.of_row = [""], np.zeros(rows, np.int32)

    def note(self, wrong: np.ndarray, reason: str) -> None:
        if wrong.any():
            self.of_row[wrong & (self.of_row == 0)] = len(self.reasons)
            self.reasons.append(reason)


def cut(table: Table, roles: Roles, spec: EnvSpec) -> Dataset:
    """Raises `UserError` if much of the table cannot be used."""
    if not (rows := len(table.frame)):
        raise UserError("The table has no rows.")
    faults, clipped = _Faults(rows), collections.Counter[str]()
    order, joined, gaps = _ordered(table, roles, faults)
    if OVERFLOW in table.frame:
        faults.note(table.frame[OVERFLOW].notna().to_numpy(), "it has more cells than the header")

    def checked(names: list[str], wanted: Sequence[Entry]) -> list[np.ndarray]:
        values = (numbers(table, x) for x in names)
        if spec.from_columns and names is not roles.reward:  # No bounds would show them.
            values = (columns.without_fault_codes(x) for x in values)
        return [_within(*x, faults, clipped) for x in zip(values, names, wanted, strict=True)]

    bit = Entry("", "", (), 0, 1, True)
    seen = checked(roles.observation, entries.of_observation(spec))
    masks = checked(roles.mask, [bit] * len(roles.mask))
    is_seen = (faults.of_row == 0)[order]
    taken = checked(roles.action, entries.of_action(spec))
    (reward,) = checked(roles.reward, [bit._replace(low=-math.inf, high=math.inf, whole=False)])
    if masks:
        chosen = spec.encode_actions(entries.nested_action(spec, taken), rows)
        faults.note(~spec.allows(np.transpose(masks) > 0, chosen), "its mask forbids its action")
    terminated, truncated = (
        _flags(table, names, faults)[order] for names in (roles.terminated, roles.truncated)
    )

    # From here on, rows are in order. A step needs the next observation, unless it is the end.
    is_whole = (faults.of_row == 0)[order]
    leads_on = np.append(joined & is_seen[1:], False) & ~terminated & ~truncated
    is_step = is_whole & (leads_on | terminated)
    follows_step = np.append(False, (is_step & leads_on)[:-1])
    is_final = follows_step & ~is_step
    used = np.zeros(rows, bool)  # An episode's last observation needs no action.
    used[order] = is_step | is_final & (is_whole | ~np.append(joined, False))
    faults.note(~used, _ALONE)
    dropped = np.bincount(faults.of_row[~used], minlength=len(faults.reasons))
    report = _report(rows, dict(zip(faults.reasons, dropped.tolist(), strict=True)), gaps, clipped)
    if (~used).mean() > _MOST_DROPPED:
        raise UserError("\n  ".join(["Too much of the table cannot be used.", *report]))

    # A terminated episode's last observation is unknown, and the one before stands in for it.
    ends = is_final | is_step & terminated
    states = np.repeat(np.arange(len(order)), is_step.astype(int) + ends)
    last = np.cumsum(is_step.astype(int) + ends)[ends] - 1
    first, at = np.append(0, last[:-1] + 1), order[states]
    tails = np.where(is_whole[ends] & ~terminated[ends], reward[at[last]], np.nan)
    legal = np.transpose(masks)[at] > 0 if masks else None
    if legal is not None:
        legal[last] = np.where(is_whole[ends, None], legal[last], True)
    never = np.zeros(len(at) - 1, bool)
    whole = {
        "observations": entries.nested_observation(spec, [x[at] for x in seen]),
        "actions": entries.nested_action(spec, [x[at[:-1]] for x in taken]),
        "rewards": reward[at[:-1]],
        "terminations": never,
        "truncations": never,
        "infos": {} if legal is None else {"action_mask": legal},
    }
    cuts = Cuts(first, last, terminated[ends] & is_step[ends], tails)
    return Dataset(
        [whole], cuts=cuts, report=report + _describe(roles, columns.unused(table, roles), spec)
    )


def _ordered(table: Table, roles: Roles, faults: _Faults) -> tuple[np.ndarray, np.ndarray, int]:
    """The rows that have a place, in order; whether each is followed by the next; and the gaps."""
    frame, rows = table.frame, len(table.frame)
    time, is_dated = times.read(table, roles.time) if roles.time else (np.arange(rows) + 0.0, False)
    faults.note(~np.isfinite(time), f"{' and '.join(roles.time)} holds no time")
    episode = np.zeros(rows, np.int64)
    # Files with dates go on from each other. Others each count from their own start.
    for name in [FILE] * (FILE in frame and not is_dated) + roles.episode:
        codes, labels = pandas().factorize(frame[name])
        faults.note(codes < 0, f"{name} is empty")
        texts = [str(x).strip().removesuffix(".0" * isinstance(x, float)) for x in labels]
        ranks = {x: i for i, x in enumerate(sorted(set(texts), key=lambda x: (len(x), x)))}
        episode = episode * len(ranks) + np.array([ranks[x] for x in texts] or [0])[codes]
    placed = np.flatnonzero(faults.of_row == 0)
    if not roles.time and np.count_nonzero(np.diff(episode[placed])) >= len(np.unique(episode)):
        raise UserError("The rows of several episodes are mixed. Order them with --time_column.")
    order = placed[np.lexsort((time[placed], episode[placed]))]

    def repeats() -> np.ndarray:
        return np.flatnonzero((np.diff(episode[order]) == 0) & (np.diff(time[order]) == 0))

    if len(twins := repeats()):
        cells = frame.drop(columns=FILE, errors="ignore").iloc[
            np.union1d(order[twins], order[twins + 1])
        ]
        is_copy = np.zeros(rows, bool)
        is_copy[np.union1d(order[twins], order[twins + 1])] = cells.duplicated().to_numpy()
        faults.note(is_copy, "it repeats another row")
        order = order[~is_copy[order]]
        advice = "" if roles.episode else ", and no --episode_column tells them apart"
        clashes = np.isin(np.arange(rows), order[np.append(repeats(), repeats() + 1)])
        faults.note(clashes, f"another row has the same time{advice}")
    same, steps = np.diff(episode[order]) == 0, np.diff(time[order])
    usual = np.median(steps[same & (steps > 0)]) if (same & (steps > 0)).any() else 0
    is_gap = same & (steps > _GAP * usual)
    return order, same & ~is_gap, int(is_gap.sum())


def _within(
    values: np.ndarray, name: str, entry: Entry, faults: _Faults, clipped: collections.Counter
) -> np.ndarray:
    """The values, of which a faulty one is replaced by any that the entry allows."""
    missing = ~(np.abs(values) <= _LARGEST)
    faults.note(missing, f"{name} holds no number, or a fault code")
    inside = np.where(missing, 0, values).clip(entry.low, entry.high)
    beyond = np.where(missing, 0, np.abs(values - inside))
    if entry.whole:
        beyond, inside = beyond + inside % 1, np.floor(inside)
    if beyond.any():
        span = entry.high - entry.low
        hair = 0 if entry.whole else _HAIR * (span if math.isfinite(span) else np.ptp(inside))
        kind = "no whole number from" if entry.whole else "outside"
        faults.note(beyond > hair, f"{name} is {kind} {entry.low:g} to {entry.high:g}")
        is_rounding = beyond <= 1e-6 * np.abs(inside)
        clipped[name] += int(np.count_nonzero(~is_rounding & (beyond <= hair)))
    return inside


def _flags(table: Table, names: list[str], faults: _Faults) -> np.ndarray:
    """`[rows]` booleans. An empty cell is false."""
    if not names:
        return np.zeros(len(table.frame), bool)
    values = np.where(table.frame[names[0]].isna(), 0, numbers(table, names[0]))
    faults.note(~np.isin(values, (0, 1)), f"{names[0]} is neither true nor false")
    return values == 1


def _report(rows: int, dropped: dict[str, int], gaps: int, clipped: Any) -> list[str]:
    total = sum(dropped.values())
    lines = [f"The table has {rows:,} rows, of which {total:,} are dropped."]
    by_count = sorted(dropped.items(), key=lambda x: -x[1])
    lines += [f"Dropped {count:,}, where {reason}." for reason, count in by_count if count]
    lines += [
        f"Clipped {n:,} of {name}, just outside its bounds." for name, n in clipped.items() if n
    ]
    return lines + [f"Gaps in time that split an episode: {gaps:,}."] * bool(gaps)


def _describe(roles: Roles, unused: list[str], spec: EnvSpec) -> list[str]:
    """What the names of the columns do not say."""
    wanted = entries.of_observation(spec) + entries.of_action(spec)
    pairs = zip(wanted, roles.observation + roles.action, strict=True)
    lines = [f"{x.column} from {name}" for x, name in pairs if entries.plain(name) not in x.aliases]
    lines += [
        f"{role} from {' and '.join(names)}"
        for role, names in list(roles._asdict().items())[3:]
        if names
    ]
    order = "" if roles.time else " With no --time_column, rows keep their order and no gap shows."
    order += (
        "" if roles.episode else " With no --episode_column, only ends and gaps split the rows."
    )
    left_out = [f"It leaves out {', '.join(unused[:_NAMES_SHOWN])}."] * bool(unused)
    return [f"It takes {', '.join(lines)}.{order}", *left_out]
