"""The variables that TensorFlow reads once."""

import importlib.metadata
import os
import subprocess
import sys

import pytest

from muzero_tf import tensorflow_setup
from tests import runs

LOOPS = tensorflow_setup.FUSED_LOOPS
OWN = f"{tensorflow_setup.UNSPLIT} {LOOPS}"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("", OWN),
        ("--xla_dump_to=x", f"--xla_dump_to=x {OWN}"),
        ("--xla_disable_hlo_passes=none", f"--xla_disable_hlo_passes=none {LOOPS}"),
        ("flags.txt", "flags.txt"),
    ],
)
def test_the_user_s_xla_flags_are_kept(given, expected, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", given)
    tensorflow_setup.start()
    assert os.environ["XLA_FLAGS"] == expected


@pytest.mark.parametrize(
    ("build", "expected"), [("tensorflow-cpu", OWN), ("unheard-of", tensorflow_setup.UNSPLIT)]
)
def test_tensorflow_may_be_installed_under_another_name(build, expected, tmp_path, monkeypatch):
    (record := tmp_path / f"{build.replace('-', '_')}-2.22.0.dist-info").mkdir()
    (record / "METADATA").write_text(f"Name: {build}\nVersion: 2.22.0\n")
    monkeypatch.setenv("XLA_FLAGS", "")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", [str(tmp_path)])
        assert [x.name for x in importlib.metadata.distributions()] == [build]
        tensorflow_setup.start()
    assert os.environ["XLA_FLAGS"] == expected


@pytest.mark.slow
def test_importing_the_package_changes_no_variable():
    code = (
        "import importlib, os, pkgutil, keras, ray.tune, tensorflow\n"
        "before = dict(os.environ)\n"
        "import muzero_tf\n"
        "for module in pkgutil.walk_packages(muzero_tf.__path__, 'muzero_tf.'):\n"
        "    importlib.import_module(module.name)\n"
        "print(set(os.environ.items()) ^ set(before.items()))"
    )
    variables = runs.environment()
    del variables["XLA_FLAGS"]
    done = subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True)
    assert done.stdout.strip() == b"set()", done.stderr


@pytest.mark.slow
def test_a_binary_compiles_once_it_has_dropped_the_setting(tmp_path, monkeypatch):
    monkeypatch.delenv("XLA_FLAGS")
    flags = dict(agent="dqn", env="CartPole-v1", max_env_steps=640, updates_per_call=500)
    done = runs.run_binary("train", run_dir=tmp_path, **flags)
    assert runs.metrics(tmp_path)[-1]["env_steps"] == 640, done.stderr
    assert done.returncode == 2 and "fewer updates than --updates_per_call" in done.stderr
