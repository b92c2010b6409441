"""Small runs, and readers for what they leave behind."""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import tensorflow as tf

from muzero_tf.inference.scoring import scoring
from muzero_tf.inference.snapshot import open_agent
from muzero_tf.storage.run_directory import RunDirectory

ROOT = Path(__file__).parents[1]

_BRIEF = dict(
    env="tests.tiny_envs:Drift",
    num_envs=4,
    batch_size=8,
    segment_steps=4,
    steps_per_update=4,
    warmup_steps=32,
    eval_episodes=3,
    eval_min_steps=0,
    eval_every_steps=160,
    log_every_steps=80,
    max_env_steps=480,
    schedule_steps=480,
    quiet=True,
)
# For tests of the runner, storage and Ray. `conventions_test.py` has each real agent do the same.
TINY = _BRIEF | dict(agent="tests.tiny_agent:Tiny", allow_imports=True)
TINY_MUZERO = _BRIEF | dict(
    agent="muzero",
    num_simulations=2,
    chance_codes=0,
    hidden_size=8,
    head_size=8,
    unroll_steps=1,
    td_steps=2,
    consistency_weight=0,
    updates_per_call=4,
)

# Learns from its first steps, so that a run of 32 does not end untrained.
BRIEF_DQN = dict(agent="dqn", warmup_steps=0, overlap=False, updates_per_call=1)


def command(binary, **flags):
    arguments = [f"--{name}={value}" for name, value in flags.items()]
    return [sys.executable, "-m", f"muzero_tf.{binary}", *arguments]


def environment(**variables):
    """The variables of a user's shell: none that the package has set in this process."""
    ours = ("TF_CPP_", "TF_ENABLE_", "TF_FORCE_", "KERAS_", "RAY_ENABLE_", "RAY_USAGE_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return inherited | {"PYTHONPATH": str(ROOT)} | variables


def run_binary(binary, *arguments, cwd=ROOT, stdin="", **flags):
    return subprocess.run(
        [*command(binary, **flags), *arguments],
        cwd=cwd,
        env=environment(),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=400,
    )


def score(config):
    return scoring.score(config, open_agent(config))


def summary(run_dir):
    return json.loads((Path(run_dir) / "summary.json").read_text())


def metrics(run_dir):
    return [json.loads(line) for line in (Path(run_dir) / "metrics.jsonl").read_text().splitlines()]


def event_steps(run_dir):
    """By (plugin, tag), the steps in the real event files."""
    steps = defaultdict(list)
    for path in sorted((Path(run_dir) / "tensorboard").iterdir()):
        for record in (
            tf.data.TFRecordDataset(str(path)).as_numpy_iterator() if path.is_file() else ()
        ):
            event = tf.compat.v1.Event.FromString(record)
            for value in event.summary.value:
                steps[value.metadata.plugin_data.plugin_name, value.tag].append(event.step)
    return steps


def latest_weights(run_dir):
    return RunDirectory(run_dir).checkpoints.read_latest()["weights"]


def same_weights(one_run, another):
    first, second = latest_weights(one_run), latest_weights(another)
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def contents(folder):
    return {
        p: (p.stat().st_mtime_ns, p.read_bytes()) for p in Path(folder).rglob("*") if p.is_file()
    }


@contextlib.contextmanager
def started(*, cwd=ROOT, stderr=None, **flags):
    """A training process, which is killed if the test leaves it running."""
    process = subprocess.Popen(command("train", **flags), cwd=cwd, env=environment(), stderr=stderr)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def wait_until(condition, process):
    deadline = time.monotonic() + 400
    while not condition():
        assert process.poll() is None, f"The run ended with status {process.returncode}."
        assert time.monotonic() < deadline
        time.sleep(0.02)


def reported_steps(run_dir):
    try:
        return metrics(run_dir)[-1]["env_steps"]
    except (FileNotFoundError, IndexError, json.JSONDecodeError):
        return 0


def wait_for_step(run_dir, step, process):
    wait_until(lambda: reported_steps(run_dir) >= step, process)
