"""`--record` to a table, which reads back with no flags."""

import functools
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from muzero_tf import files
from muzero_tf.envs import entries
from muzero_tf.envs.logs.tables import reading
from muzero_tf.envs.logs.tables.columns import USUAL_NAMES
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.vector.recording import Recording
from muzero_tf.errors import UserError

_MOST_COLUMNS = 4096


def is_table(name: str) -> bool:
    """Whether `--record=name` asks for one."""
    return Path(name).suffix.lower() in (".csv", *reading.PARQUET)


def new_file(name: str, spec: EnvSpec) -> Path:
    """Refuses what could not be written, before any episode is played."""
    reading.pandas()
    if spec.multiplayer or spec.game or len(entries.of_observation(spec)) > _MOST_COLUMNS:
        raise UserError(
            f"--record={name}: a table holds one player's logs, in up to {_MOST_COLUMNS:,} "
            "columns. Name a folder, for a Minari dataset."
        )
    if (path := files.local_path("record", name)).exists():
        raise UserError(f"--record={name} would replace {path}. Choose a new name.")
    return path


def write(path: Path, episodes: Sequence[Recording], spec: EnvSpec) -> None:
    """A row for each step. The observation after an episode's last step has none."""
    lengths = np.array([len(x.actions) for x in episodes])
    before = [state for x in episodes for state in x.states[:-1]]
    after = [state for x in episodes for state in x.states[1:]]
    observed = [seen for x in episodes for seen in x.observed[:-1]]
    actions = spec.decode_actions(np.array([action for x in episodes for action in x.actions]))
    seen = [[_part(x, leaf.path) for x in observed] for leaf in spec.leaves]
    parts = spec.action_vector.parts if spec.action_vector else ()
    taken = [_part(actions, x.path) for x in parts] or [actions]
    table: dict[str, Any] = {
        "episode": np.repeat(np.arange(len(lengths)), lengths),
        "step": np.concatenate([np.arange(x) for x in lengths]),
    }
    wanted = entries.of_observation(spec) + entries.of_action(spec)
    plain = [entries.plain(x.column) for x in wanted] + [y for x in USUAL_NAMES.values() for y in x]
    values = [column for x in seen + taken for column in np.reshape(x, (len(before), -1)).T]
    for entry, column in zip(wanted, values, strict=True):
        is_taken = plain.count(entries.plain(entry.column)) > 1
        table[entry.aliases[0] if is_taken else entry.column] = column
    if spec.masked:
        masks = np.array([state.legal_actions for state in before], np.int8).T
        table |= {f"action_mask.{i}": column for i, column in enumerate(masks)}
    table["reward"] = [state.reward for state in after]
    table["terminated"] = terminated = np.array([state.terminated for state in after])
    table["truncated"] = (table["step"] == np.repeat(lengths - 1, lengths)) & ~terminated
    frame = reading.pandas().DataFrame(table)
    with files.explaining("written", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with files.replacing(path) as draft:
            (frame.to_csv if path.suffix.lower() == ".csv" else frame.to_parquet)(
                draft, index=False
            )


def _part(nest: Any, path: tuple) -> Any:
    return functools.reduce(operator.getitem, path, nest)
