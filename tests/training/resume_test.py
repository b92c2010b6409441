"""A run that is stopped in any way goes on as if nothing had happened."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
import types

import numpy as np
import pytest

import muzero_tf
from muzero_tf import UserError
from muzero_tf.errors import EnvironmentCrash
from muzero_tf.training.loop import closing
from tests import runs
from tests.tiny_envs import Drift

# Replay wraps, the actors' weights lag, and episodes are under way at every checkpoint.
FLAGS = runs.TINY | dict(
    max_env_steps=4000,
    replay_capacity=1500,
    weights_every_updates=7,
    checkpoint_every_steps=400,
    histogram_every_steps=800,
)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return muzero_tf.fit(**FLAGS, run_dir=tmp_path_factory.mktemp("undisturbed"))


@pytest.mark.slow
def test_signals_and_kills_change_nothing(undisturbed, tmp_path):
    endings = [(500, signal.SIGTERM, 143), (1500, signal.SIGKILL, -9), (2500, signal.SIGINT, 130)]
    for step, number, status in endings:
        with runs.started(**FLAGS, run_dir=tmp_path) as process:
            runs.wait_for_step(tmp_path, step, process)
            if number == signal.SIGTERM:
                process.send_signal(signal.SIGSTOP)  # Holds it there, alive, for the checks below.
                with pytest.raises(UserError, match="in use by another process"):
                    muzero_tf.fit(**FLAGS, run_dir=tmp_path)
                assert muzero_tf.load(tmp_path, allow_imports=True).value([0, 0]) < 0
                process.send_signal(signal.SIGCONT)
            process.send_signal(number)
            assert process.wait(timeout=60) == status
        if number != signal.SIGKILL:
            assert runs.summary(tmp_path)["status"] == "interrupted"
            assert runs.summary(tmp_path)["env_steps"] >= step

    resumed = muzero_tf.fit(allow_imports=True, run_dir=tmp_path)
    assert runs.same_weights(resumed, undisturbed)
    assert resumed.final_return == undisturbed.final_return
    assert runs.event_steps(resumed)["scalars", "loss/total"] == list(range(80, 4001, 80))
    assert all(len(set(steps)) == len(steps) for steps in runs.event_steps(resumed).values())
    rows = runs.metrics(resumed)
    assert [row["env_steps"] for row in rows] == list(range(80, 4001, 80))
    assert np.all(np.diff([row["wall_seconds"] for row in rows]) >= 0)


@pytest.mark.slow
def test_a_raised_budget_and_subprocesses_change_nothing(undisturbed, tmp_path):
    muzero_tf.fit(**FLAGS | dict(max_env_steps=3500), run_dir=tmp_path)
    longer = muzero_tf.fit(**FLAGS, env_processes=2, run_dir=tmp_path)
    assert runs.same_weights(longer, undisturbed)


@pytest.mark.usefixtures("without_xla")
def test_the_closing_scores_take_nothing_from_a_raised_time_budget(tmp_path, monkeypatch):
    hours, scores = [], closing.scores  # An hour passes at each report, and in closing.
    monkeypatch.setattr(closing, "scores", lambda *given: hours.append(1) or scores(*given))
    clock = types.SimpleNamespace(monotonic=lambda: time.monotonic() + 3600 * len(hours))
    monkeypatch.setattr("muzero_tf.training.loop.runner.time", clock)
    flags = FLAGS | dict(max_env_steps=400, log_every_steps=160, run_dir=tmp_path)
    first = muzero_tf.fit(**flags, max_minutes=30, callback=hours.append)
    assert first.stop_reason == "max_minutes" and first.wall_seconds > 2 * 3600
    assert any(f"only {first.updates} updates" in warning for warning in first.warnings)
    hours.clear()
    assert muzero_tf.fit(**flags, max_minutes=90).env_steps == 400


def test_fixed_flags_are_refused_by_name(undisturbed):
    changed = dict(seed=5, discount=0.5, env="CartPole-v1", max_env_steps=9000)
    before = runs.contents(undisturbed)
    with pytest.raises(UserError, match=r"--env=CartPole.*--seed=5.*--discount=0.5 \(was 0.99\)"):
        muzero_tf.fit(**FLAGS | changed, run_dir=undisturbed.run_dir)
    assert runs.contents(undisturbed) == before


def test_a_second_ctrl_c_exits_at_once():
    program = (
        "import signal; from muzero_tf.training.interrupts import Interrupts\n"
        "with Interrupts():\n"
        "    signal.raise_signal(signal.SIGINT); print('held back', flush=True)\n"
        "    signal.raise_signal(signal.SIGINT); print('still here')\n"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], env=runs.environment(), capture_output=True
    )
    assert (done.returncode, done.stdout.strip()) == (130, b"held back")


def test_episodes_that_do_not_repeat_are_replaced_aloud(tmp_path, capsys):
    def unseeded():
        return Drift(lambda env: env.position.__iadd__(np.random.default_rng().random()))

    muzero_tf.fit(**runs.TINY | dict(env=unseeded, max_env_steps=64), run_dir=tmp_path)
    run = muzero_tf.fit(**runs.TINY | dict(env=unseeded, max_env_steps=80), run_dir=tmp_path)
    assert run.env_steps == 80
    assert "4 of 4 live episodes did not repeat" in capsys.readouterr().err


def test_a_rare_exception_is_survived_and_a_steady_one_is_not(tmp_path, capsys):
    failures = [1]

    def fail(env):
        training = (tmp_path / "summary.json").exists()  # A survey plays before that.
        if training and env.lifetime == 5 and failures[0] > 0:
            failures[0] -= 1
            raise ZeroDivisionError("the simulator's own bug")

    flags = runs.TINY | dict(env=lambda: Drift(fail), run_dir=tmp_path)
    assert muzero_tf.fit(**flags | dict(max_env_steps=64)).env_steps == 64
    assert "Making new environments" in capsys.readouterr().err

    failures[0] = 1000
    (tmp_path / "checkpoints/best.npz").unlink()  # Scoring it again would fail before any step.
    with pytest.raises(EnvironmentCrash) as raised:
        muzero_tf.fit(**flags)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    assert raised.match(r"--max_failures=3 allows. A checkpoint was saved at step \d+")
    assert runs.summary(tmp_path)["status"] == "failed"
    assert runs.summary(tmp_path)["env_steps"] > 64


def test_a_full_disk_is_explained(undisturbed, tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    shutil.copytree(undisturbed.run_dir, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(UserError, match=r"No space left.*last checkpoint is intact"):
        muzero_tf.fit(allow_imports=True, run_dir=tmp_path, max_env_steps=5000)
    assert runs.same_weights(tmp_path, undisturbed)
