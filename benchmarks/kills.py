"""Kills a CartPole run again and again, and compares its last weights with an undisturbed run's.

The run has the default recipe. It learns from a dataset first, and then plays beside it, and the
kills fall in both parts. Every other kill waits for a checkpoint to be half written.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import muzero_tf
from benchmarks import processes
from muzero_tf.storage.run_directory import RunDirectory

FLAGS = dict(
    env="CartPole-v1",
    agent="muzero",
    dataset_updates=1024,
    max_env_steps=6000,
    eval_every_steps=1000,
    checkpoint_every_steps=128,
)
LOGGING_AGENT = Path(__file__).parents[1] / "testdata/runs/format_1_dqn"


def newest(run_dir: Path) -> str:
    return max((path.name for path in run_dir.glob("checkpoints/step-*.npz")), default="")


def is_saving(run_dir: Path) -> bool:
    return any(run_dir.glob("checkpoints/**/*.partial"))


def kill_once(run_dir: Path, flags: dict, delay: float, aim_at_a_save: bool) -> None:
    """Kills a resumed process `delay` seconds after its first new checkpoint."""
    before = max(newest(run_dir), "step-000000000000.npz")
    command = processes.command("train", run_dir=run_dir, quiet=True, **flags)
    with subprocess.Popen(command) as process:
        while newest(run_dir) <= before and process.poll() is None:
            time.sleep(0.01)
        time.sleep(delay)
        while aim_at_a_save and not is_saving(run_dir) and process.poll() is None:
            time.sleep(0.001)
        if process.poll() is not None:
            raise SystemExit(f"The run ended by itself, with status {process.returncode}.")
        process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--no_dataset", action="store_true", help="only play")
    arguments = parser.parse_args()
    kills, flags = arguments.kills, dict(FLAGS)
    with tempfile.TemporaryDirectory() as folder:
        calm, killed = Path(folder, "calm"), Path(folder, "killed")
        if arguments.no_dataset:
            del flags["dataset_updates"]
        else:
            flags["dataset"] = Path(folder, "logs")
            muzero_tf.load(LOGGING_AGENT).evaluate(
                sample=True, episodes=50, record=flags["dataset"]
            )
        during_saves = 0
        for kill in range(kills):
            kill_once(killed, flags, random.uniform(0, 0.6), aim_at_a_save=kill % 2 == 1)
            during_saves += is_saving(killed)
            print(f"kill {kill + 1}: newest checkpoint {newest(killed)}", file=sys.stderr)
        for run_dir in (killed, calm):
            processes.train(run_dir, **flags)
        one, other = (RunDirectory(d).checkpoints.read_latest()["weights"] for d in (calm, killed))
        print(f"{kills} kills, {during_saves} of them during a save")
        print("same weights:", all(np.array_equal(one[path], other[path]) for path in one))
        print("same evaluations:", processes.scores(calm) == processes.scores(killed))


if __name__ == "__main__":
    main()
