"""What `--dataset` may be: a table, a Minari dataset, or episodes from Python."""

import dataclasses
import hashlib
import sys
from pathlib import Path
from typing import Any

from muzero_tf.envs.entries import plain
from muzero_tf.envs.logs import episodes, minari_files
from muzero_tf.envs.logs.episodes import Dataset
from muzero_tf.envs.logs.tables import columns, config, cutting, reading
from muzero_tf.envs.logs.tables.config import Columns
from muzero_tf.envs.logs.tables.reading import Table
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError

Logs = Dataset | Table  # A table becomes a dataset once its spaces are known.


def taken(given: Any) -> tuple[Logs, str]:
    """An object from Python, and the `--dataset` that stands for it."""
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(given, pandas.DataFrame)):
        dataset = minari_files.taken(given)
        return dataset, episodes.label(dataset.episodes)
    table = reading.of_frame(given)
    digest = hashlib.sha256(pandas.util.hash_pandas_object(table.frame, index=False).to_numpy())
    return table, f"<{len(table.frame)} rows from Python, {digest.hexdigest()[:8]}>"


def read(name: str, flags: Columns) -> Logs:
    """That with this path or id."""
    if name.startswith("<"):
        raise UserError(f"--dataset={name} stands for episodes given to `fit`. Pass them again.")
    if found := reading.paths(name):
        labels = config.names(flags.episode_column) or columns.USUAL_NAMES["episode"]
        return reading.read(found, set(map(plain, labels)))
    if Path(name).suffix.lower() in (*reading.TEXT, *reading.PARQUET):
        raise UserError(f"--dataset={name} does not exist.")
    return minari_files.read(name)


def exists(name: str) -> bool:
    """Whether this machine has it."""
    return bool(name and name[0] != "<" and (reading.paths(name) or minari_files.exists(name)))


def action_repeat(name: str, passed: Logs | None) -> int | None:
    """That under which it was recorded, if it says so."""
    if passed or not exists(name) or reading.paths(name):
        return getattr(passed, "action_repeat", None)
    return minari_files.action_repeat(name)


def spec_of(logs: Logs, flags: Columns, spaces: tuple[Any, ...], name: str) -> EnvSpec:
    """For logs with no environment that can be played. Without `spaces`, they are its own."""
    is_table = isinstance(logs, Table)
    if isinstance(logs, Table):
        own, conventions = spaces or columns.spaces_of(logs, flags), columns.conventions(logs)
    else:
        own, conventions = spaces or logs.spaces, episodes.conventions(logs.episodes)
    if not own:
        raise UserError(
            "Episodes from Python need env= too: a class with an observation_space and an "
            "action_space. It need not be able to step."
        )
    try:
        spec = EnvSpec.of(own[0], own[1], **conventions)
    except UserError as error:
        raise UserError(f"{name or 'The dataset'}: {error}.") from None
    return dataclasses.replace(spec, from_columns=is_table and not spaces)


def arranged(logs: Logs, flags: Columns, spec: EnvSpec) -> Dataset:
    """The episodes of logs with these spaces."""
    if isinstance(logs, Table):
        return cutting.cut(logs, columns.find(logs, flags, spec), spec)
    return logs


def require_learnable(flag: str, spec: EnvSpec) -> None:
    """Logs hold one reward a step, and PPO learns only from its own play."""
    if spec.unsearchable:
        raise UserError(f"--{flag} is for games that MuZero can play. Here {spec.unsearchable}.")
