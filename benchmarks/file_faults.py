"""Fails each file operation of a real resume, load and export in turn, and checks what is left.

Each operation gets a read error or two write errors, and a kill, for which the folder is copied as
it stands at that moment. Of a series of reads or writes of one file, every sixteenth is taken.
"""

import argparse
import functools
import shutil
import tempfile
from pathlib import Path

import numpy as np

import muzero_tf
from muzero_tf.inference.exporting import converting
from muzero_tf.replay.table import Column, Table
from muzero_tf.storage import lease, models
from muzero_tf.storage.run_directory import RunDirectory
from tests import file_faults

STEPS, MORE = 3008, 64  # The resume fills a third block of replay.
FLAGS = dict(env="CartPole-v1", agent="dqn", hidden_size=8, replay_capacity=8000, quiet=True)
FLAGS |= dict(eval_episodes=1, eval_min_steps=0, max_env_steps=STEPS, steps_per_update=16)
REPEATS = 16


def restored(folder: Path) -> tuple[int, np.ndarray]:
    """The step that a resume would go on from, and the observations in its replay."""
    checkpoints = RunDirectory(folder).checkpoints
    rows = next(checkpoints.recent_rows("replay"))
    table = Table(8000, {name: Column(x.shape[1:], x.dtype) for name, x in rows.items()})
    step = checkpoints.restore({"replay": table})["env_steps"]
    assert table.start == 0 and checkpoints.read_best() and not list(folder.rglob("*.damaged"))
    return step, table.read(0, table.stop)["observation_0"]


def sweep_resume(run: Path) -> dict[str, int]:
    _, before = restored(run)
    lines = (run / "metrics.jsonl").read_bytes()

    def check(folder: Path, succeeded: bool) -> None:
        step, observations = restored(folder)
        assert step == STEPS + MORE or (step == STEPS and not succeeded)
        np.testing.assert_array_equal(observations[: len(before)], before)
        assert (folder / "metrics.jsonl").read_bytes().startswith(lines)

    def resume(folder: Path) -> None:
        muzero_tf.fit(run_dir=folder, max_env_steps=STEPS + MORE, quiet=True)

    return file_faults.sweep(run, resume, check, REPEATS)


def sweep_export(run: Path, kind: str) -> dict[str, int]:
    def export(folder: Path, **flags: bool) -> None:
        muzero_tf.load(folder).export(folder / kind, kind, **flags)

    def check(folder: Path, succeeded: bool) -> None:
        if kind == "saved_model":
            names = ("saved_model.pb", "fingerprint.pb", "variables/variables.index")
            assert all((folder / kind / name).exists() for name in names)
            models.require_own_folder(folder / kind)  # It checks every file's digest.
            model = (folder / kind / "saved_model.pb").read_bytes()
        else:
            path = folder / kind / f"model{converting.FORMATS[kind].suffix}"
            models.require_own_file(path)
            model = path.read_bytes()
        assert model and (b"noise" in model or not succeeded)
        assert restored(folder)[0] == STEPS

    export(run)
    counts = file_faults.sweep(run, functools.partial(export, sample=True), check, REPEATS)
    shutil.rmtree(run / kind)
    return counts


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    lease._EXPIRY_SECONDS = 0  # No other process is about.
    with tempfile.TemporaryDirectory() as scratch:
        muzero_tf.fit(run_dir=scratch, **FLAGS)
        print("Resume and save:", sweep_resume(Path(scratch)), flush=True)
        for kind in ("saved_model", "litert"):
            print(f"Load and export as {kind}:", sweep_export(Path(scratch), kind), flush=True)


if __name__ == "__main__":
    main()
