"""A call to the environment that does not return is given up and named, wherever it runs."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import muzero_tf
from muzero_tf import UserError, check
from muzero_tf.envs import source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.hangs import limits, watchdog
from muzero_tf.envs.hangs.limits import Limits
from muzero_tf.envs.simulators.audit import audit
from muzero_tf.envs.vector.subprocesses import SubprocessBatch
from tests import runs
from tests.stuck import Stuck

posix = pytest.mark.skipif(os.name != "posix", reason="It waits in the C library, or is signalled.")


def on_a_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result(timeout=60)


@posix
@pytest.mark.parametrize("where", [lambda work: work(), on_a_thread], ids=["main", "other"])
@pytest.mark.parametrize("call", ["make", "reset", "step", "clone", "close"])
def test_each_call_is_given_up_and_named(call, where):
    def play():
        with watchdog.watching(Limits(0.2)):
            found = source.find(functools.partial(Stuck, call))
            audit(found, discover_spec(found))

    with pytest.raises(UserError, match=f"call to {call} it.*--env_timeout_seconds=0.2"):
        where(play)


@pytest.mark.parametrize(
    ("age", "longest", "seconds_left", "is_stopping", "cause"),
    [
        (200, 0.01, 10, False, None),
        (301, 100, None, False, "--env_timeout_seconds"),
        (9, 0.01, -1, False, "--max_minutes"),
        (45, 20, -1, False, None),  # It has always been slow.
        (45, None, -1, False, None),  # Nothing shows yet how slow it is.
        (61, None, -1, False, "--max_minutes"),
        (3, 0.01, None, True, "."),
        (3, 2, None, True, None),
    ],
)
def test_a_budget_ends_a_stuck_call_and_not_a_slow_one(
    age, longest, seconds_left, is_stopping, cause
):
    why = Limits.from_now(300, seconds_left, "--max_minutes").exceeded(age, longest, is_stopping)
    assert why is None if cause is None else cause in why


@posix
def test_check_ends_soon_after_its_seconds(monkeypatch):
    monkeypatch.setattr(limits, "_SECONDS_WHEN_LATE", 0.2)
    with pytest.raises(UserError, match="call to step it, and --seconds has run out"):
        check.main(dict(env="tests.stuck:Stuck", env_kwargs='{"after": 5}', seconds=0.2))


@posix
def test_the_limit_is_on_one_call_in_a_subprocess_too():
    spec, before = discover_spec(source.find(Stuck)), psutil.Process().children()
    found = source.find(functools.partial(Stuck, after=1, how="holding_the_lock", seconds=0.2))
    raises = pytest.raises(UserError, match="call to step it")
    with (
        raises,
        watchdog.watching(Limits(30)),
        contextlib.closing(SubprocessBatch(found, spec, 8, 1)) as envs,
    ):
        watchdog.current().limits = Limits(1)
        envs.reset(range(8), range(8))
        stepped = envs.step(range(8), [0] * 8)  # Together they take longer than the limit.
        envs.step(range(8), [0] * 8)
    assert len(stepped.reward) == 8 and psutil.Process().children() == before


def program(*lines):
    start = "from tests.stuck import *\n"
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    command = [sys.executable, "-c", start + "\n".join(lines)]
    return subprocess.Popen(command, env=runs.environment(), cwd=runs.ROOT, **pipes)


@posix
@pytest.mark.slow
def test_native_code_that_cannot_be_interrupted_ends_the_process():
    cases = [("deaf", 1, 2), ("deaf", 300, 143), ("holding_the_lock", 1, -signal.SIGKILL)]
    started = [program(f"step_watched({how!r}, {seconds})") for how, seconds, _ in cases]
    for process, (*_, status) in zip(started, cases, strict=True):
        assert process.stdout.readline() == "stuck\n"
        if status == 143:
            process.terminate()
    for process, (how, _, status) in zip(started, cases, strict=True):
        printed, errors = process.communicate(timeout=60)
        assert process.returncode == status and "call to step it" in errors
        assert ("saved" in printed) == (how == "deaf")


@posix
def test_a_stuck_subprocess_does_not_outlive_a_killed_parent():
    with program("step_in_a_subprocess('holding_the_lock')") as process:
        assert process.stderr.readline() == "stuck\n"
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    _, alive = psutil.wait_procs(family, timeout=10)
    assert family and all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


@posix
@pytest.mark.slow
@pytest.mark.usefixtures("without_xla")
def test_a_run_is_saved_when_it_hangs_and_can_be_resumed(tmp_path, capsys, monkeypatch):
    def hang_at(step, then=lambda: None):
        def watch(row):
            if row["env_steps"] >= step:
                monkeypatch.setattr(Stuck, "jammed", True)
                then()

        monkeypatch.setattr(Stuck, "jammed", False)
        return watch

    flags = dict(agent="dqn", hidden_size=16, warmup_steps=10**6, log_every_steps=64, quiet=True)
    flags |= dict(env=functools.partial(Stuck, "nothing"), run_dir=tmp_path, eval_min_steps=0)
    with pytest.raises(UserError, match="call to step it"):
        muzero_tf.fit(**flags, env_timeout_seconds=0.5, callback=hang_at(128))
    first = runs.summary(tmp_path)
    assert first["status"] == "failed" and first["env_steps"] >= 128
    assert f"saved at step {first['env_steps']}" in capsys.readouterr().err

    terminate = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        callback = hang_at(first["env_steps"] + 128, terminate.start)
        muzero_tf.fit(**flags, env_timeout_seconds=300, callback=callback)
    assert runs.summary(tmp_path)["status"] == "interrupted"
    assert runs.summary(tmp_path)["env_steps"] > first["env_steps"]
    assert "call to step it" in capsys.readouterr().err

    with pytest.raises(UserError, match="call to step it"):
        muzero_tf.load(tmp_path, "latest").evaluate(flags["env"], env_timeout_seconds=0.3)
