"""No error and no kill, at any file operation, loses what was intact.

`benchmarks/file_faults.py` does the same to whole calls of `fit` and `export`.
"""

import contextlib
import os

import numpy as np
import pytest

from muzero_tf import files
from muzero_tf.replay.table import Column, Table
from muzero_tf.reporting.episode_log import EpisodeLog
from muzero_tf.reporting.metrics_log import MetricsLog, read_rows
from muzero_tf.reporting.summaries import Summaries
from muzero_tf.storage import lease, models
from muzero_tf.storage.run_directory import RunDirectory
from tests import file_faults

CAPACITY, GROWTH = 3000, 1100


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(lease, "_EXPIRY_SECONDS", 0)


def resume_and_save(folder):
    """What a run does to its folder. Its ring wraps, so each save adds a block and prunes one."""
    directory, table = RunDirectory(folder), Table(CAPACITY, {"id": Column((), np.int64)})
    checkpoints, state = directory.checkpoints, {"env_steps": 0, "event_files": {}}
    directory.can_resume()
    with directory.locked():
        if directory.can_resume():
            checkpoints.read_best()
            state = checkpoints.restore({"replay": table})
        step = state["env_steps"] + GROWTH
        directory.write_config({"max_env_steps": step})
        MetricsLog(directory.metrics, step - GROWTH).write(step, {})
        EpisodeLog(directory.episodes, step - GROWTH, True).write(step, 1, [(0.0, 1)])
        with contextlib.closing(Summaries(directory.tensorboard, state["event_files"])) as events:
            table.append({"id": np.arange(table.stop, step)})
            checkpoints.save_best({"env_steps": step})
            checkpoints.save({"env_steps": step, "event_files": events.sizes()}, {"replay": table})
        directory.write_summary({"env_steps": step})


def test_a_resume_and_a_save_lose_nothing(tmp_path):
    for _ in range(4):
        resume_and_save(tmp_path)
    before = 4 * GROWTH
    events = {path.name: path.read_bytes() for path in (tmp_path / "tensorboard").iterdir()}

    def check(folder, succeeded):
        directory, table = RunDirectory(folder), Table(CAPACITY, {"id": Column((), np.int64)})
        with directory.locked():
            step = directory.checkpoints.restore({"replay": table})["env_steps"]
        assert step == before + GROWTH or (step == before and not succeeded)
        assert table.read(table.start, table.stop)["id"].tolist() == [*range(step - CAPACITY, step)]
        assert directory.checkpoints.read_best()["env_steps"] >= step
        assert len(directory.checkpoints.newest_first()) >= 2 and not list(
            folder.rglob("*.damaged")
        )
        assert directory.read_summary()["env_steps"] >= before
        for log in (directory.metrics, directory.episodes):
            steps = [row["env_steps"] for row in read_rows(log)]
            assert steps[: step // GROWTH] == [*range(GROWTH, step + 1, GROWTH)]
        assert all((directory.tensorboard / k).read_bytes() == x for k, x in events.items())

    counts = file_faults.sweep(tmp_path, resume_and_save, check)
    print(counts)
    assert min(counts.values()) > 50


def model_in(folder):
    names = ("saved_model.pb", "variables/variables.index")
    return {(folder / name).read_text() for name in names} if folder.exists() else None


@pytest.mark.parametrize("can_exchange", [True, False])
def test_an_export_leaves_the_old_or_the_new_model_whole(can_exchange, tmp_path, monkeypatch):
    if not can_exchange:
        monkeypatch.setattr(files, "_exchange", lambda *_: False)
    for age in ("old", "new"):
        (tmp_path / age / "variables").mkdir(parents=True)
        for name in ("saved_model.pb", "variables/variables.index"):
            (tmp_path / age / name).write_text(age)
    can_exchange = all(files._exchange(tmp_path / "old", tmp_path / "new") for _ in range(2))

    def export(folder, age="new"):
        with files.explaining("written", folder):
            models.write_folder(tmp_path / age, folder / "model")
            models.write_file(models.sealed(age.encode()), folder / "model.onnx")

    def check(folder, succeeded):
        found = model_in(folder / "model")
        if found is None and not can_exchange:
            found = model_in(folder / "model.previous")
        ages = ["new"] if succeeded else ["old", "new"]
        assert found in [{age} for age in ages]
        assert (folder / "model.onnx").read_bytes() in [models.sealed(x.encode()) for x in ages]
        export(folder)
        assert model_in(folder / "model") == {"new"}

    export(tmp_path / "models", "old")
    counts = file_faults.sweep(tmp_path / "models", export, check)
    print(counts)
    assert min(counts.values()) > 20
