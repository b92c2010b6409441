"""Compiled programs pass from one process to the next."""

import os
import subprocess
import sys

import pytest

from muzero_tf import program_cache
from tests import runs

SCRIPT = """
import sys
from muzero_tf import tensorflow_setup
tensorflow_setup.start()
import tensorflow as tf
print(int(tf.function(lambda x: x * int(sys.argv[1]), jit_compile=True)(tf.constant(7))))
"""


@pytest.mark.slow
def test_a_program_is_reused_but_never_for_other_code_or_options(tmp_path):
    def times_seven(factor, xla_flags=""):
        own = {"TF_XLA_FLAGS": "", "XLA_FLAGS": xla_flags, program_cache.VARIABLE: str(tmp_path)}
        command = [sys.executable, "-c", SCRIPT, str(factor)]
        answer = subprocess.check_output(command, env=runs.environment(**own))
        return int(answer), runs.contents(tmp_path)

    answer, kept = times_seven(2)
    assert (answer, len(kept)) == (14, 1) and times_seven(2) == (14, kept)
    answer, kept = times_seven(3)
    assert (answer, len(kept)) == (21, 2)
    _, kept = times_seven(3, "--xla_backend_optimization_level=0")
    assert (len(kept), len({path.parent for path in kept})) == (3, 2)


KILLED = """
import os
from muzero_tf import tensorflow_setup
tensorflow_setup.start()
from muzero_tf.compat.tracing import Compiled
print(int(Compiled(lambda x: x * 2)(7)), flush=True)
os._exit(0)
"""


@pytest.mark.slow
def test_a_killed_process_keeps_its_programs_and_one_cut_short_is_replaced(tmp_path):
    env = runs.environment(**{"TF_XLA_FLAGS": "", program_cache.VARIABLE: str(tmp_path)})
    assert int(subprocess.check_output([sys.executable, "-c", KILLED], env=env)) == 14
    (program,) = tmp_path.rglob("*.pb")
    os.truncate(program, program.stat().st_size // 2)
    assert int(subprocess.check_output([sys.executable, "-c", KILLED], env=env)) == 14
    assert any(x.stem.endswith(f".{x.stat().st_size}") for x in tmp_path.rglob("*.pb"))


@pytest.mark.parametrize("folder", ["", "file/inside"])
def test_without_a_usable_folder_nothing_is_kept(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    monkeypatch.setenv("TF_XLA_FLAGS", "")
    monkeypatch.setenv(program_cache.VARIABLE, folder)
    program_cache.enable("2.22.0")
    assert os.environ["TF_XLA_FLAGS"] == "" and os.listdir() == ["file"]


def test_the_programs_read_longest_ago_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(program_cache, "LARGEST_BYTES", 25)
    (folder := tmp_path / "programs-a").mkdir()
    for name, read_at in [("a.pb", 3), ("b.pb", 1), ("c.pb", 2), ("mine.txt", 0)]:
        (folder / name).write_bytes(bytes(10))
        os.utime(folder / name, (read_at, 0))
    program_cache._prune(tmp_path)
    assert sorted(os.listdir(folder)) == ["a.pb", "c.pb", "mine.txt"]
