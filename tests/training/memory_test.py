import subprocess
import sys

import psutil
import pytest

import muzero_tf
from muzero_tf import UserError
from muzero_tf.training.setup import memory
from muzero_tf.training.setup.memory import check_replay_fits
from tests import runs

V2 = {
    "proc/self/cgroup": "0::/job/task\n",
    "sys/fs/cgroup/job/task/memory.max": "max\n",
    "sys/fs/cgroup/job/task/memory.current": "1\n",
    "sys/fs/cgroup/job/task/memory.stat": "inactive_file 0\n",
    "sys/fs/cgroup/job/memory.max": "100000000\n",
    "sys/fs/cgroup/job/memory.current": "90000000\n",
    "sys/fs/cgroup/job/memory.stat": "anon 5\ninactive_file 20000000\n",
}
V1_IN_A_CONTAINER = {
    "proc/self/cgroup": "3:cpu:/docker/1f\n2:memory:/docker/1f\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "100000000\n",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "90000000\n",
    "sys/fs/cgroup/memory/memory.stat": "total_inactive_file 20000000\n",
}


@pytest.mark.parametrize("files", [V2, V1_IN_A_CONTAINER])
def test_a_cgroup_limit_counts_and_cached_files_do_not(files, tmp_path):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    check_replay_fits(30_000_000, root=tmp_path)
    with pytest.raises(UserError, match=r"needs 0.04 GB, but 0.03 GB .* cgroup"):
        check_replay_fits(40_000_000, root=tmp_path)
    with pytest.raises(UserError, match=r"3 actors 1.5 GB.*--num_actors"):
        check_replay_fits(0, local_actors=3, root=tmp_path)


def test_a_replay_that_cannot_fit_is_refused_before_the_run(tmp_path):
    with pytest.raises(UserError, match=r"needs 84,000.00 GB.*--replay_capacity"):
        muzero_tf.fit("cartpole", replay_capacity=10**12, run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


CAPPED = """
import resource, runpy, sys
resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv.pop(1)),) * 2)
runpy.run_module("muzero_tf.train", run_name="__main__")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux applies the cap")
def test_a_cap_that_tensorflow_would_crash_under_is_refused(tmp_path):
    flags = ["--config=cartpole", f"--run_dir={tmp_path}"]
    command = [sys.executable, "-c", CAPPED, str(25 * 10**8), *flags]
    done = subprocess.run(command, env=runs.environment(), capture_output=True, text=True)
    assert done.returncode == 2 and "`ulimit -v` allows 2.5 GB" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux applies the cap")
def test_replay_must_fit_under_the_cap_and_actors_need_not(monkeypatch):
    cap = psutil.Process().memory_info().vms + 10**12
    limits = {psutil.RLIMIT_AS: (cap, cap), psutil.RLIMIT_DATA: (psutil.RLIM_INFINITY,) * 2}
    monkeypatch.setattr(psutil.Process, "rlimit", lambda _, resource: limits[resource])
    monkeypatch.setattr(memory, "_available", lambda root: (10**15, "on this machine"))
    check_replay_fits(10**9, local_actors=4000)
    with pytest.raises(UserError, match=r"1,000.00 GB.*ulimit -v.*--replay_capacity"):
        check_replay_fits(10**12)


def test_an_allocation_that_fails_is_a_message(tmp_path):
    flags = runs.TINY | dict(replay_capacity=10**16, check_memory=False, run_dir=tmp_path)
    with pytest.raises(UserError, match=r"Memory has run out \(Unable to allocate.*Lower"):
        muzero_tf.fit(**flags)
