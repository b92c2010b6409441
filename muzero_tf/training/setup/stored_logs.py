"""Refuses to resume a run whose dataset has changed, since it would go on with the old logs."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from muzero_tf.core.acting import logged
from muzero_tf.envs.logs import datasets
from muzero_tf.envs.logs import episodes as logs
from muzero_tf.envs.logs.tables.config import Columns
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError
from muzero_tf.replay.buffer import ReplayBuffer, replay_columns
from muzero_tf.replay.table import Column, Table
from muzero_tf.storage.archive import DamagedArchive, read_archive
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training.setup.settings import Settings


def require_unchanged(
    directory: RunDirectory, settings: Settings, spec: EnvSpec, passed: datasets.Logs | None
) -> None:
    """A dataset that is no longer at hand has not changed: the checkpoint holds the logs."""
    config, columns = settings.agent, Columns.from_values(vars(settings.run))
    name, cause = getattr(config, "dataset", ""), ""
    if passed is None and not datasets.exists(name):
        return
    found = passed or datasets.read(name, columns)
    try:
        dataset = datasets.arranged(found, columns, spec)
        if spec.logs_digest:
            is_same = dataset.digest(spec) == spec.logs_digest
        else:  # Earlier releases stored none.
            is_same = _is_in_replay(directory, config, spec, dataset.episodes)
    except UserError as error:
        is_same, cause = False, f"\n  {error}"
    if not is_same:
        keep = "leave out dataset=" if passed else "move the dataset away"
        raise UserError(
            f"{directory.name} holds a run that cannot continue with --dataset={name}, which has "
            "changed since the run began. To learn from it, choose another --run_dir. To go on "
            f"with the logs that the run has stored, {keep}.{cause}"
        )


def _is_in_replay(
    directory: RunDirectory, config: Any, spec: EnvSpec, episodes: list[dict[str, Any]]
) -> bool:
    """Whether replay began with these logs, as far as play has not overwritten them."""
    state = directory.checkpoints.read_latest(("env_steps", "blocks", "tails"), warn=False)
    if "replay" not in state["tails"]:
        return True
    has_masks = any(not rows["legal_actions"].all() for _, rows in _stored_rows(directory, state))
    if not has_masks:  # Then the logs' masks had no part in the run.
        episodes = [x | {"infos": x["infos"] | {"action_mask": None}} for x in episodes]
    table, stop = _as_rows(episodes, config, spec), 0
    for start, rows in _stored_rows(directory, state):
        stop = start + len(rows["reward"])
        for name, values in table.read(start, min(stop, table.stop)).items():
            stored = rows[name][: len(values)]
            is_float = values.dtype.kind == "f" and not name.startswith("observation")
            if not (np.allclose if is_float else np.array_equal)(stored, values):
                return False
    return stop >= table.stop if state["env_steps"] else stop == table.stop


def _as_rows(episodes: list[dict[str, Any]], config: Any, spec: EnvSpec) -> Table:
    encoded = logs.encoded(episodes, spec, None)
    columns = replay_columns(
        [Column(leaf.shape, leaf.dtype) for leaf in spec.leaves],
        spec.num_actions,
        {"action": Column(spec.action_shape, spec.action_dtype)},
    )
    replay = ReplayBuffer(sum(x.rows for x in encoded), columns, alpha=0, beta=0, priority_floor=1)
    for segment in logged.segments(encoded, config, lambda actions: {}):
        replay.add(segment)
    return replay.table


def _stored_rows(
    directory: RunDirectory, state: Mapping[str, Any]
) -> Iterator[tuple[int, Mapping[str, np.ndarray]]]:
    """Replay's rows, a block at a time, each with the id of its first."""
    stop = state["tails"]["replay"]["oldest"]
    for start, stop in state["blocks"]["replay"]:
        path = directory.path / f"checkpoints/blocks/replay-{start:012d}-{stop:012d}.npz"
        with contextlib.suppress(DamagedArchive):  # Restoring the run reports what is lost.
            if path.exists():
                yield start, read_archive(path)
    yield stop, state["tails"]["replay"]["rows"]
