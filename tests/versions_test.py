"""A run passes between two versions of TensorFlow. `make test-oldest` names the other one."""

import json
import os
import subprocess
import sys

import pytest

from tests import runs

NEWEST = os.environ.get("NEWEST_PYTHON")


def run_with(python, binary, **flags):
    _, *arguments = runs.command(binary, **flags)
    done = subprocess.run(
        [python, *arguments], env=runs.environment(), capture_output=True, text=True, timeout=400
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.skipif(not NEWEST, reason="needs a second environment")
def test_each_resumes_and_scores_the_other_s_run_and_the_oldest_exports_it(tmp_path):
    run_dir, versions = tmp_path / "run", []
    for python, steps in [(sys.executable, 96), (NEWEST, 128), (sys.executable, 160)]:
        run_with(python, "train", **runs.TINY_MUZERO | dict(max_env_steps=steps), run_dir=run_dir)
        assert runs.summary(run_dir)["updates"] == (steps - 32) / 4
        versions.append(runs.summary(run_dir)["versions"]["tensorflow"])
    assert versions[0].startswith("2.20.") and versions[1] != versions[0]

    oldest, newest = (
        json.loads(run_with(python, "evaluate", run_dir=run_dir, episodes=3, json=True))
        for python in (sys.executable, NEWEST)
    )
    assert oldest["mean_return"] == pytest.approx(newest["mean_return"])
    run_with(sys.executable, "export", run_dir=run_dir, output=tmp_path / "model")
    assert (tmp_path / "model/saved_model.pb").exists()
