"""What can go wrong with a run or with its folder is put right, or named."""

import errno
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import muzero_tf
from muzero_tf import UserError, files
from muzero_tf.storage.run_directory import RunDirectory
from tests import habits, runs

DQN = dict(agent="dqn", hidden_size=16, warmup_steps=64, log_every_steps=256, quiet=True)
SHORT = DQN | dict(overlap=False)  # So that 128 steps train it.


class Priced(habits.Echo):
    price = 1

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, self.price * reward, *rest


class Blindfolded(habits.Echo):
    def show(self):
        return np.float32([50])


@pytest.fixture
def run(tmp_path, without_xla):
    return muzero_tf.fit(env=Priced, max_env_steps=128, run_dir=tmp_path / "run", **SHORT)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_an_edit_of_the_stored_flags_is_applied_or_refused(run):
    path = run.run_dir / "config.flags"
    for old, new, message in [
        ("--hidden_size=16", "--hidden_size=8", "line .* edited to --hidden_size=8, .* was 16"),
        ("--torso=", "--torso=os:system", "edited to --torso"),
        ("--quiet=true", "--allow_imports", "belongs on the command line"),
        ("--quiet=true", "--quite", "Did you mean --quiet"),
    ]:
        edit(path, old, new)
        with pytest.raises(UserError, match=message):
            muzero_tf.fit(run_dir=run)
        edit(path, new, old)
    edit(path, "--max_env_steps=128", "--max_env_steps=192")
    assert muzero_tf.fit(run_dir=run).env_steps == 192


def test_the_best_checkpoint_is_scored_again_on_an_edited_simulator(run, monkeypatch):
    monkeypatch.setattr(Priced, "price", 0.01)
    assert muzero_tf.fit(run_dir=run, max_env_steps=192).best_return <= 0.05 < run.best_return


@pytest.mark.parametrize("key", ["stop_reason", "final_return", "updates"])
def test_an_incomplete_summary_is_made_whole(run, key):
    path = run.run_dir / "summary.json"
    path.write_text(json.dumps({k: x for k, x in runs.summary(run).items() if k != key}))
    again = muzero_tf.fit(run_dir=run)
    assert getattr(again, key) == getattr(run, key)


@pytest.mark.usefixtures("without_xla")
@pytest.mark.parametrize(
    ("env", "flags", "section"),
    [
        (habits.Echo, dict(learning_rate=1e3), "Divergence"),
        (habits.Echo, dict(agent="ppo", learning_rate=30, epochs=32), "A dead network"),
        (Blindfolded, {}, "No better than random"),
        (habits.Echo, dict(learning_rate=0.01), None),
    ],
)
def test_a_run_that_goes_wrong_points_into_the_docs(env, flags, section, tmp_path, capsys):
    base = DQN if "agent" not in flags else dict(quiet=True, log_every_steps=256)
    flags = dict(env=env, max_env_steps=1536, run_dir=tmp_path, **base, **flags)
    if section in ("Divergence", "A dead network"):
        with pytest.raises(UserError) as raised:
            muzero_tf.fit(**flags)
        printed = str(raised.value)
    else:
        muzero_tf.fit(**flags)
        printed = capsys.readouterr().err
    if section:
        assert f'See "{section}" in docs/troubleshooting.md' in printed
        assert f"## {section}\n" in (runs.ROOT / "docs/troubleshooting.md").read_text("utf-8")
    else:
        assert "Warning" not in printed


class Wide(habits.Echo):
    observation_space = spaces.Discrete(10**9)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (dict(batch_size=10**9), r"A batch \(--batch_size"),
        (dict(agent="ppo", segment_steps=10**10), r"--segment_steps\) needs about"),
        (dict(num_simulations=10**9), r"A plan \(--num_simulations"),
        (dict(agent="muzero", num_simulations=10**9), r"The search \(--num_simulations"),
        (dict(hidden_size=10**6), r"The network \(--hidden_size"),
        (dict(env="", agent="prima", people=10**4), "--people"),
        (dict(env=Wide), "1,000,000,000 entries.*limit is 16,777,216"),
        (dict(run_dir="nowhere://bucket/run"), "no file system for nowhere://"),
        (dict(run_dir=Path("nowhere://bucket/run")), "Give a URL as a string"),
        (dict(init_from="nowhere://bucket/run"), "--init_from=nowhere://bucket/run: this"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_made(flags, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        muzero_tf.fit(**dict(env=habits.Echo) | flags)
    assert not os.listdir()


def test_a_search_too_large_to_load_is_refused():
    with pytest.raises(UserError, match="--num_simulations"):
        muzero_tf.load(runs.ROOT / "testdata/runs/format_1_cartpole", num_simulations=10**10)


def test_a_replacement_waits_for_a_reader_as_windows_requires(tmp_path, monkeypatch):
    replace, refusals = os.replace, [3]

    def as_on_windows(*paths):
        refusals[0] -= 1
        if refusals[0] >= 0:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(*paths)

    monkeypatch.setattr(os, "replace", as_on_windows)
    directory = RunDirectory(tmp_path)
    directory.write_summary({"env_steps": 1})
    refusals[0] = 99
    monkeypatch.setattr(files, "_SECONDS_FOR_READERS", 0)
    with pytest.raises(UserError, match=r"summary.json cannot be replaced.*Close any program"):
        directory.write_summary({"env_steps": 2})
    assert directory.read_summary()["env_steps"] == 1


@pytest.mark.slow
def test_a_run_outlasts_the_reader_of_its_output(tmp_path):
    flags = SHORT | dict(
        env="tests.habits:Talkative", quiet=False, max_env_steps=128, env_processes=1
    )
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=runs.environment())
    with subprocess.Popen(
        runs.command("train", run_dir=tmp_path, **flags), stdin=subprocess.DEVNULL, **pipes
    ) as process:
        process.stdout.readline()
        process.stdout.close()
    assert process.returncode == 0 and runs.summary(tmp_path)["status"] == "finished"
