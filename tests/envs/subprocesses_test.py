import contextlib
import dataclasses
import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest

from muzero_tf.config.serialization import Serialized
from muzero_tf.envs import source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.vector.batch import SerialBatch
from muzero_tf.envs.vector.subprocesses import SubprocessBatch
from muzero_tf.errors import EnvironmentCrash, UserError
from tests import runs
from tests.tiny_envs import Drift


def in_subprocesses(factory):
    found = source.find(factory)
    return contextlib.closing(SubprocessBatch(found, discover_spec(found), 5, 2))


def test_subprocesses_give_the_serial_results_and_end():
    def talkative():
        return Drift(lambda env: print("stepping"))

    before = psutil.Process().children()
    with in_subprocesses(talkative) as parallel:
        serial = SerialBatch(source.find(talkative), parallel.spec, 5)
        for envs in (serial, parallel):
            envs.reset(range(5), range(10, 15))
        expected, got = (envs.step([4, 1, 0], [1, 0, 1]) for envs in (serial, parallel))
    np.testing.assert_equal(got, expected)
    assert psutil.Process().children() == before


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (lambda env: 1 / 0, EnvironmentCrash, r"(?s)Traceback.*tiny_envs.*ZeroDivision"),
        (lambda env: os._exit(1), EnvironmentCrash, "died"),
        (lambda env: env.position.fill(np.nan), UserError, "NaN"),
    ],
)
def test_a_failure_in_a_subprocess_is_reported(fault, error, message):
    with in_subprocesses(lambda: Drift(fault)) as envs, pytest.raises(error, match=message):
        envs.reset(range(5), range(5))
        envs.step(range(5), [0] * 5)


@pytest.mark.parametrize("name", ["Far", "Far-v0"])
def test_a_serialized_source_loads_where_the_user_s_files_are_not(name, tmp_path, monkeypatch):
    (tmp_path / "far_limits.py").write_text("def limit():\n    return 77\n")
    (tmp_path / "far_env.py").write_text(
        "import gymnasium, far_limits\n"
        "from tests.tiny_envs import Drift\n"
        "class Far(Drift):\n"
        "    def __init__(self):\n"
        "        super().__init__(limit=far_limits.limit())\n"
        "gymnasium.register('Far-v0', 'far_env:Far')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    serialized = dataclasses.replace(Serialized.of(source.find(f"far_env:{name}")), search_path=[])
    program = (
        "import pickle, sys; print(pickle.load(sys.stdin.buffer).load().make().unwrapped.limit)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program], input=pickle.dumps(serialized), env=runs.environment()
    )
    assert output.strip() == b"77"


def test_a_factory_that_cannot_travel_is_explained():
    lock = threading.Lock()
    with pytest.raises(UserError, match="cannot be sent to another process"):
        Serialized.of(lambda: Drift(lock))
