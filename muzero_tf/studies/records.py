"""Finds runs and reads their text files, in whatever state. It imports none of their code."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from muzero_tf import files
from muzero_tf.agents import registry
from muzero_tf.config import flagfile
from muzero_tf.config.options import as_text
from muzero_tf.errors import UserError
from muzero_tf.reporting.comparison import Record
from muzero_tf.reporting.metrics_log import read_rows
from muzero_tf.storage import migrations
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training.config import RunConfig


def read_records(folders: Sequence[str | Path]) -> list[Record]:
    """Each folder is a run, or has runs somewhere inside. A run that is named twice counts once."""
    found: dict[Path, Path] = {}
    for folder in (files.local_path("run_dir", folder) for folder in folders):
        runs = sorted(path.parent for path in folder.rglob("config.flags"))
        if not (runs := [run for run in runs if (run / "summary.json").exists()]):
            raise UserError(f"{folder} {'holds no run' if folder.exists() else 'does not exist'}.")
        found |= {run.resolve(): run for run in runs}
    return [_read(RunDirectory(run)) for run in found.values()]


def _read(directory: RunDirectory) -> Record:
    lines, _ = migrations.upgraded_lines(flagfile.read(directory.config))
    flags = {line.name: line.text or "" for line in lines}
    options = (
        RunConfig.options() | registry.CONFIGS.get(flags.get("agent", ""), RunConfig).options()
    )
    flags = {name: as_text(x) for name, x in migrations.completed(flags, options).items()}
    curve = [
        (
            row.get("eval_env_steps", row["env_steps"]) + row.get("dataset_updates", 0),
            row["wall_seconds"],
            row[tag],
        )
        for row in read_rows(directory.metrics)
        for tag in row.keys() & {"eval_return", "evaluation/estimate"}
    ]
    summary = directory.read_summary()
    if estimate := summary.get("estimate"):
        summary |= {"final_return": estimate["estimate"], "scored_on": "an estimate from logs"}
    return Record(directory.as_given, flags, summary, np.reshape(curve, (-1, 3)))
