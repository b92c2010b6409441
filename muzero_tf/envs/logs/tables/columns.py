"""Finds which column is what, and with no environment, the spaces that the columns make."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from muzero_tf.envs import entries
from muzero_tf.envs.entries import Entry, plain
from muzero_tf.envs.logs.tables import config
from muzero_tf.envs.logs.tables.config import Columns
from muzero_tf.envs.logs.tables.reading import FILE, OVERFLOW, Table, numbers
from muzero_tf.envs.spaces import bounds_of
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError

USUAL_NAMES = {
    "reward": ("reward", "rewards"),
    "episode": ("episode", "episode_id"),
    "time": ("timestamp", "time_stamp", "datetime", "date_time", "time", "date", "step", "t"),
    "terminated": ("terminated", "terminal", "termination", "terminations"),
    # `done` does not say whether the task ended, or only the time for it.
    "truncated": ("truncated", "truncation", "truncations", "done"),
}
_MOST_CATEGORIES, _NAMES_SHOWN, _SAMPLE = 32, 30, 1000
_FOOTER = 5  # Rows.
_ROOM = 10  # Times its logged range, by which a later reading may pass that.
_FAULT_CODES = (999, 999.9, 9999, 9999.9, 99_999, 999_999, 32_767, 32_768, 65_535)
_UNDECODED = r"\\x[89a-f][0-9a-f]"  # What a byte that is not UTF-8 is read as.


class Roles(NamedTuple):
    """The columns of each entry of the spaces, and those of the other roles, which may be none."""

    observation: list[str]
    action: list[str]
    mask: list[str]
    reward: list[str]
    episode: list[str]
    time: list[str]
    terminated: list[str]
    truncated: list[str]


def find(table: Table, flags: Columns, spec: EnvSpec) -> Roles:
    """By the flags, and else by name, in any letter case."""
    if spec.multiplayer or spec.game:
        raise UserError("A table holds the logs of one player. For a game, give a Minari dataset.")
    header = _header(table)
    seen = _matched(header, entries.of_observation(spec), "observation", flags)
    taken = _matched(header, entries.of_action(spec), "action", flags)
    mask = [_named(header, [f"action_mask_{i}"]) for i in range(spec.num_actions)]
    others = _others([x for x in header if x not in (*seen, *taken)], header, flags)
    return Roles(seen, taken, [x for x in mask if x] * all(mask), **others)


def conventions(table: Table) -> dict[str, Any]:
    """What it says of masks and players, as the keywords of `EnvSpec.of`."""
    return {"masked": bool(_named(_header(table), ["action_mask_0"])), "players": 1}


def unused(table: Table, roles: Roles) -> list[str]:
    """The columns that have no role."""
    return [x for x in _header(table) if not any(x in names for names in roles)]


def spaces_of(table: Table, flags: Columns) -> tuple[Any, Any]:
    """The observation is a Dict of the columns. An action stays within what the logs have."""
    header = _header(table)
    if len(table.frame) > 20 * _FOOTER:  # A spreadsheet's totals must not widen the spaces.
        table = table._replace(frame=table.frame.iloc[:-_FOOTER])
    seen, taken = (_keyed(header, flags, role) for role in ("observation", "action"))
    others = _others([x for x in header if x not in seen.values()], header, flags)
    taken = taken or {x: x for x in header if re.match("actions?(?!_mask)(_|$)", plain(x))}
    if not taken:
        raise UserError(f"Say which columns hold the action, with --action_columns. {_has(header)}")
    used = {*taken.values(), *(x for role in others.values() for x in role)}
    seen = seen or {x: x for x in header if x not in used and _is_reading(table, x)}
    if not seen:
        raise UserError(f"No column of numbers is left for the observation. {_has(header)}")
    if any(re.search(_UNDECODED, key) for key in (*seen, *taken)):
        raise UserError(f"A column's name cannot be read. {_has(header)}")
    observations = spaces.Dict(
        [(key, _reading(_known(table, seen[key]))) for key in sorted(seen, key=plain)]
    )
    parts = {key: _setting(_known(table, x)) for key, x in taken.items()}
    if all(isinstance(x, spaces.Box) for x in parts.values()) and (
        len(taken) == 1 or [plain(x) for x in taken] == [f"action_{i}" for i in range(len(taken))]
    ):
        low, high = np.array([np.hstack(bounds_of(x) or ()) for x in parts.values()]).T
        return observations, spaces.Box(low, high, dtype=low.dtype)
    return observations, next(iter(parts.values())) if len(taken) == 1 else spaces.Dict(parts)


def _keyed(header: list[str], flags: Columns, role: str) -> dict[str, str]:
    """By key, the columns of a flag. A bare one is its own key."""
    found = {}
    for item in config.names(getattr(flags, flag := f"{role}_columns")):
        key, _, name = ("", "", item) if item in header else item.rpartition("=")
        column = _given(header, name.strip(), flag)
        found[key.strip() or column] = column
    return found


def _is_reading(table: Table, name: str) -> bool:
    """Whether a column that has no other role is part of the observation."""
    if re.match(r"next_|.*_next$|action_mask_|unnamed_\d|index$", plain(name)):
        return False
    cells = table.frame[[name]].dropna().head(_SAMPLE)
    values = numbers(table._replace(frame=cells), name)
    if np.isfinite(values).any():
        return not (len(values) > _MOST_CATEGORIES and (np.diff(values) == 1).all())  # A counter.
    if len(cells) and re.match(r"[-+]?\d", str(first := cells[name].iloc[0])):
        raise UserError(
            f"The column {name!r} holds {first!s}, which is no plain number. If it is a reading, "
            "take the unit off. Otherwise give it as --time_column or --episode_column, or name "
            "the readings with --observation_columns."
        )
    return False


def without_fault_codes(values: np.ndarray) -> np.ndarray:
    """NaN in place of a logger's -9999 and its like, where no real reading comes near."""
    is_code = np.isin(np.abs(values), _FAULT_CODES)
    if not is_code.any() or not len(others := values[~is_code & np.isfinite(values)]):
        return values
    return np.where(is_code & (np.abs(values) > 5 * np.abs(others).max()), np.nan, values)


def _known(table: Table, name: str) -> np.ndarray:
    values = without_fault_codes(numbers(table, name))
    if not len(values := values[np.abs(values) <= np.finfo(np.float32).max]):
        raise UserError(f"The column {name!r} holds no numbers. Number its values from 0.")
    return values


def _reading(values: np.ndarray) -> spaces.Space:
    """Whole numbers from 0 or 1 are categories if each is common: hours, but not counts."""
    low, high = values.min(), values.max()
    if low in (0, 1) and low < high <= _MOST_CATEGORIES and not (values % 1).any():
        counts = np.bincount((values - low).astype(int))
        if counts.min() > counts.mean() / 4:
            return spaces.Discrete(len(counts), start=int(low))
    room = _ROOM * (high - low) or np.inf
    return spaces.Box(low - room, high + room, (), np.float64)


def _setting(values: np.ndarray) -> spaces.Space:
    low, high = values.min(), values.max()
    if high - low < _MOST_CATEGORIES and not (values % 1).any():
        return spaces.Discrete(int(high - low) + 1, start=int(low))
    kind = np.float32 if (values % 1).any() else np.int64
    return spaces.Box(kind(low), kind(high), (), kind)


def _others(free: list[str], header: list[str], flags: Columns) -> dict[str, list[str]]:
    found = {}
    for role, usual in USUAL_NAMES.items():
        if text := getattr(flags, f"{role}_column", ""):
            given = [text] if text in header else config.names(text)
            found[role] = [_given(header, x, f"{role}_column") for x in given]
            if len(given) > 1 and role not in ("time", "episode"):
                raise UserError(f"--{role}_column takes one column.")
        elif role == "time" and _named(free, ["date"]) and _named(free, ["time"]):
            found[role] = [_named(free, ["date"]), _named(free, ["time"])]
        else:
            found[role] = list(filter(None, [_named(free, usual)]))
    if not found["reward"]:
        raise UserError(f"Say which column holds the reward, with --reward_column. {_has(header)}")
    return found


def _matched(header: list[str], wanted: Sequence[Entry], role: str, flags: Columns) -> list[str]:
    """A column in the flag goes to the entry of its name, or else to the next without one."""
    flag, by_key, bare = f"{role}_columns", {}, []
    for item in config.names(getattr(flags, flag)):
        key, equals, column = (x.strip() for x in item.partition("="))
        if equals and item not in header:
            if not (
                entry := next(
                    (x for x in wanted if plain(key) in (plain(x.name), *x.aliases)), None
                )
            ):
                raise UserError(f"--{flag} names the key {key!r}, which the {role} lacks.")
            by_key[entry.name] = _given(header, column, flag)
        else:
            bare.append(_given(header, item, flag))
    found = [by_key.get(x.name) or _named(bare or header, x.aliases, x.name) for x in wanted]
    spare = [x for x in bare if x not in found]
    if bare and len(spare) != found.count(""):
        raise UserError(
            f"--{flag} names {len(bare) + len(by_key)} columns, and the {role} has {len(wanted)} "
            f"entries: {', '.join(x.name for x in wanted[:_NAMES_SHOWN])}."
        )
    found = [x or (spare.pop(0) if spare else "") for x in found]
    if "" in found:
        name = wanted[found.index("")].column
        raise UserError(f"No column is called {name!r}. Name it with --{flag}. {_has(header)}")
    return found


def _given(header: list[str], name: str, flag: str) -> str:
    if not (column := _named(header, [plain(name)], name)):
        raise UserError(f"--{flag} names {name!r}, which is no column. {_has(header)}")
    return column


def _named(header: list[str], aliases: Sequence[str], exactly: str = "") -> str:
    """The column with the first of these `plain` names that any has, or nothing."""
    for alias in aliases:
        found = [x for x in header if plain(x) == alias]
        if len(found) > 1 and exactly not in found:
            raise UserError(f"{found[0]!r} and {found[1]!r} could each be {alias!r}. Rename one.")
        if found:
            return exactly if exactly in found else found[0]
    return ""


def _header(table: Table) -> list[str]:
    return [x for x in table.frame if x not in (FILE, OVERFLOW)]


def _has(header: list[str]) -> str:
    shown = ", ".join(header[:_NAMES_SHOWN]) + ", .." * (len(header) > _NAMES_SHOWN)
    return f"The table has {shown}." + " Save it as UTF-8." * bool(re.search(_UNDECODED, shown))
