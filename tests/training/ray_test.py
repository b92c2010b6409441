"""Runs on real Ray, on loopback."""

import contextlib
import ipaddress
import os
import shutil
import signal
import socket

import psutil
import pytest

import muzero_tf
from muzero_tf import UserError
from muzero_tf.compat import ray_startup
from muzero_tf.training.ray import session
from tests import runs
from tests.training.two_nodes import two_nodes

pytestmark = pytest.mark.slow

ENDLESS = runs.TINY | dict(max_env_steps=10**9, num_actors=2, quiet=False, max_eval_share=1)

# Each process that steps it leaves its id and its view of the GPUs. A file makes it raise.
OWN_ENV = """
import os, pathlib
from tests.tiny_envs import Drift

FOLDER = pathlib.Path({folder!r})

def leave_a_trace(env):
    if env.lifetime == 1:
        (FOLDER / f"{{os.getpid()}}.pid").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
    if (FOLDER / "raise").exists():
        raise ZeroDivisionError("the simulator's own bug")

def make():
    return Drift(leave_a_trace)
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/mine.py").write_text(OWN_ENV.format(folder=str(tmp_path)))
    return tmp_path / "project"


@pytest.fixture
def cluster():
    with two_nodes() as nodes:
        yield nodes


def addresses_in_use(processes):
    found = set()
    for process in processes:
        connections = []
        with contextlib.suppress(psutil.NoSuchProcess):  # Ray ends idle workers.
            connections = process.net_connections("inet")
        for connection in connections:
            for end in filter(None, (connection.laddr, connection.raddr)):
                address = ipaddress.ip_address(end.ip)
                found.add(getattr(address, "ipv4_mapped", None) or address)
    return found


def assert_all_end(processes):
    _, alive = psutil.wait_procs(processes, timeout=20)
    assert [p.cmdline() for p in alive if p.status() != psutil.STATUS_ZOMBIE] == []


def test_a_local_run_stays_on_loopback_and_outlives_its_actors(project, tmp_path):
    run_dir, log = tmp_path / "run", tmp_path / "log"
    flags = ENDLESS | dict(env="mine:make", run_dir=run_dir, actor_timeout_seconds=8)
    with log.open("w") as stderr, runs.started(cwd=project, stderr=stderr, **flags) as process:
        runs.wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 3, process)
        runs.wait_for_step(run_dir, 500, process)
        family = psutil.Process(process.pid).children(recursive=True)
        addresses = addresses_in_use([psutil.Process(process.pid), *family])
        assert addresses and all(address.is_loopback for address in addresses), addresses
        commands = " ".join(str(p.info) for p in psutil.process_iter(["cmdline"]) if p in family)
        assert "gcs_server" in commands and "dashboard.py" not in commands
        assert {path.read_text() for path in tmp_path.glob("*.pid")} == {"-1"}

        killed, stuck, _ = (psutil.Process(int(path.stem)) for path in tmp_path.glob("*.pid"))
        killed.kill()
        stuck.suspend()
        runs.wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 5, process)
        runs.wait_for_step(run_dir, runs.reported_steps(run_dir) + 500, process)
        assert "was lost" in log.read_text() and "gave no answer for 8 s" in log.read_text()

        family += psutil.Process(process.pid).children(recursive=True)
        (tmp_path / "raise").touch()
        assert process.wait(timeout=120) == 1
    assert_all_end(family)
    assert "in leave_a_trace" in log.read_text() and "ZeroDivisionError" in log.read_text()
    summary = runs.summary(run_dir)
    assert summary["status"] == "failed"
    assert summary["updates"] == (summary["env_steps"] - 32) / 4

    # The run goes on in one process.
    more = dict(num_actors=0, allow_imports=True, max_env_steps=summary["env_steps"] + 1)
    (project / "mine.py").write_text("from tests.tiny_envs import Drift as make\n")
    assert runs.run_binary("train", run_dir=run_dir, cwd=project, **more).returncode == 0


def test_no_process_outlives_a_killed_learner(tmp_path):
    with runs.started(**ENDLESS | dict(num_actors=1, run_dir=tmp_path)) as process:
        runs.wait_for_step(tmp_path, 80, process)
        family = psutil.Process(process.pid).children(recursive=True)
    assert_all_end(family)


@pytest.mark.long
def test_a_cluster_run_needs_no_files_and_outlives_a_node(cluster, project, tmp_path):
    address, lose_a_node, add_a_node = cluster
    run_dir, log = tmp_path / "run", tmp_path / "log"
    flags = ENDLESS | dict(env="mine:make", run_dir=run_dir, ray_address=address)
    with log.open("w") as stderr, runs.started(cwd=project, stderr=stderr, **flags) as process:
        runs.wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 3, process)
        for path in project.iterdir():  # Replacements cannot import the environment.
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        lose_a_node()
        runs.wait_until(lambda: len(list(tmp_path.glob("*.pid"))) > 3, process)
        runs.wait_for_step(run_dir, runs.reported_steps(run_dir) + 500, process)
        assert "shares a CPU" in log.read_text()
        add_a_node()
        runs.wait_until(lambda: "has room on the cluster again" in log.read_text(), process)
        runs.wait_for_step(run_dir, runs.reported_steps(run_dir) + 100, process)
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=60) == 143
    assert "Replacing it" in log.read_text()
    assert runs.summary(run_dir)["status"] == "interrupted"
    ids = [int(path.stem) for path in tmp_path.glob("*.pid")]
    assert_all_end([process for process in psutil.process_iter() if process.pid in ids])


@pytest.mark.long
def test_a_run_waits_for_the_node_that_it_lacks(cluster, tmp_path, monkeypatch):
    address, _, add_a_node = cluster
    monkeypatch.setenv("RAY_ADDRESS", address)
    flags = runs.TINY | dict(num_actors=3, run_dir=tmp_path / "run")
    log, pending = tmp_path / "log", "for 1 CPU (0 free, of 2)"
    with log.open("w") as stderr, runs.started(stderr=stderr, **flags) as process:
        runs.wait_until(lambda: "Waiting for the cluster" in log.read_text(), process)
        assert pending in log.read_text() and runs.reported_steps(tmp_path / "run") == 0
        add_a_node()
        assert process.wait(timeout=300) == 0
    assert runs.summary(tmp_path / "run")["env_steps"] == flags["max_env_steps"]

    more = dict(num_actors=4, max_env_steps=10**6, max_wait_minutes=0.05)
    refused = runs.run_binary("train", **flags | more)
    assert refused.returncode == 2 and "After --max_wait_minutes" in refused.stderr


def test_a_private_ray_leaves_the_caller_s_variables_alone():
    before = dict(os.environ)
    with session.connected("", 1):
        inside = dict(os.environ)
    ours = ray_startup.variables(loopback=True).keys()
    assert not (ours - before.keys()) & (inside.keys() | os.environ.keys())


def test_an_address_that_cannot_work_is_an_error_at_once(tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{unheard.getsockname()[1]}"
        for address, message in [(closed, "no cluster answers"), ("127.0.0.1", "host:port")]:
            with pytest.raises(UserError, match=message):
                muzero_tf.fit(**ENDLESS, ray_address=address, run_dir=tmp_path)
