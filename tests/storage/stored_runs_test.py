"""Runs that a release has stored open, whole, in every later one. Never regenerate them."""

import json
import shutil

import numpy as np
import pyspiel
import pytest

import muzero_tf
from muzero_tf.training.setup.request import read_config
from muzero_tf.training.setup.settings import Settings
from tests import runs

pytestmark = pytest.mark.slow

STORED = runs.ROOT / "testdata/runs"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.usefixtures("without_xla")
def test_a_stored_run_loads_and_resumes(name, tmp_path, capsys):
    run_dir, expected = shutil.copytree(STORED / name, tmp_path / "run"), EXPECTED[name]
    settings = Settings.from_values(read_config(run_dir / "config.flags"))
    observation = expected["observation"]
    if settings.run.env.startswith("openspiel/"):
        observation = pyspiel.deserialize_game_and_state(observation)[1]
    for checkpoint, value in expected["values"].items():
        agent = muzero_tf.load(run_dir, checkpoint)
        assert agent.value(observation) == pytest.approx(value, rel=1e-3)

    before, rows = runs.summary(run_dir), runs.metrics(run_dir)
    run = muzero_tf.fit(run_dir=run_dir, max_env_steps=before["env_steps"] + 32, quiet=True)
    assert capsys.readouterr().err == "", "Nothing may be given up."
    assert runs.metrics(run)[: len(rows)] == rows
    if steps_per_update := settings.agent.pacing.steps_per_update:
        assert run.updates == before["updates"] + 32 / steps_per_update
        assert runs.metrics(run)[-1]["replay/size"] >= rows[-1]["replay/size"] + 32
    else:
        assert run.updates / run.env_steps == before["updates"] / before["env_steps"]


@pytest.mark.usefixtures("without_xla")
@pytest.mark.long
def test_a_stored_prima_run_answers_and_resumes(tmp_path, capsys):
    run_dir = shutil.copytree(STORED / "format_1_prima", tmp_path / "run")
    family = np.zeros((2, 2, 4), bool)
    family[0, 1, 0] = family[1, 0, 2] = True
    result = muzero_tf.load(run_dir).answer("has_father", family)
    assert result.answer.tolist() == [True, False] and result.plan.sum() == 5
    run = muzero_tf.fit(run_dir=run_dir, planning_updates=816, quiet=True)
    assert capsys.readouterr().err == "", "Nothing may be given up."
    assert run.updates == runs.summary(STORED / "format_1_prima")["updates"] + 16
