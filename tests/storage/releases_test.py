"""Every stored run of every release acts, values, resumes and exports."""

import re
import shutil

import numpy as np
import pytest
import tensorflow as tf

import muzero_tf
from muzero_tf.inference.acting.arguments import Reader
from muzero_tf.inference.config import ExportConfig
from muzero_tf.inference.exporting import exporting
from muzero_tf.inference.saved_agent import SavedAgent
from muzero_tf.inference.snapshot import open_agent
from muzero_tf.training import launch
from muzero_tf.training.setup import request
from tests import runs
from tests.storage.releases import ENV_RUNS, EXPECTED, STORED, WITH_AFTERSTATES, states


def slow_but_for(quick, names):
    quick = {f"release_1/{name}" for name in quick}
    return [x if x in quick else pytest.param(x, marks=pytest.mark.slow) for x in names]


def needs_simulator(name):
    return "first_move_of_the_policy_alone" in EXPECTED[name]


@pytest.mark.parametrize("name", slow_but_for({"paper", "dqn", "ppo"}, ENV_RUNS))
def test_it_acts_and_values_as_it_did(name):
    before = runs.contents(STORED / name)
    agent = muzero_tf.load(STORED / name, "latest", allow_imports=True)
    values, actions = [], []
    for *seen, env in states(name):
        values.append(agent.value(*seen))
        actions.append(agent.act(*seen, simulator=env if needs_simulator(name) else None))
    np.testing.assert_allclose(values, EXPECTED[name]["values"], rtol=1e-4, atol=1e-6)
    if name not in WITH_AFTERSTATES:  # Those now plan in another way.
        np.testing.assert_allclose(actions, EXPECTED[name]["actions"], atol=1e-4)
    assert runs.contents(STORED / name) == before


@pytest.mark.parametrize("name", [name for name in EXPECTED if name not in ENV_RUNS])
def test_prima_answers_as_it_did(name):
    expected = EXPECTED[name]
    solver = muzero_tf.load(STORED / name, "latest")
    result = solver.answer("has_father", np.array(expected["relations"], bool))
    assert (result.answer.tolist(), result.plan.tolist()) == (expected["answer"], expected["plan"])


# The flagfile of a run on logs from Python does not hold them, so it starts no new run.
@pytest.mark.parametrize("name", [name for name in EXPECTED if name != "release_2/logs"])
def test_its_flagfile_and_its_resume_mean_the_same_algorithm(name):
    stored = request.read_config(STORED / name / "config.flags")
    again = launch.resolved(stored)
    resumed = launch.resolved({"run_dir": str(STORED / name), "allow_imports": True})
    assert again.agent == resumed.agent
    assert (again.run.agent == "lookahead") == (name in WITH_AFTERSTATES)
    options = again.agent.options()
    newer = options.keys() - stored.keys()
    assert {k: getattr(again.agent, k) for k in newer} == {k: options[k].default for k in newer}


def test_a_preset_that_now_names_a_recipe_resumes_its_old_run():
    given = request.resolve(dict(config="cartpole", run_dir=str(STORED / "release_1/paper")))
    assert launch.resolved(given).run.recipe == "auto"


@pytest.mark.parametrize("name", slow_but_for({"dqn"}, EXPECTED))
@pytest.mark.usefixtures("without_xla")
def test_it_resumes(name, tmp_path):
    run_dir, before = shutil.copytree(STORED / name, tmp_path / "run"), runs.summary(STORED / name)
    budget = dict(max_env_steps=before["env_steps"] + 64)
    budget = budget if before["env_steps"] else dict(max_updates=before["updates"] + 16)
    run = muzero_tf.fit(run_dir=run_dir, **budget, allow_imports=True, quiet=True)
    assert run.updates > before["updates"] and not runs.same_weights(run, STORED / name)
    assert runs.summary(run)["format_version"] == 2
    rows = runs.metrics(STORED / name)
    assert runs.metrics(run)[: len(rows)] == rows
    assert runs.metrics(run)[-1].get("replay/size", 0) >= rows[-1].get("replay/size", 0)


@pytest.mark.parametrize("name", slow_but_for({"ppo"}, EXPECTED))
def test_it_exports(name, tmp_path):
    flags = dict(output=str(tmp_path), search=not needs_simulator(name), episodes=0)
    config = ExportConfig(str(STORED / name), "latest", allow_imports=True, **flags)
    snapshot = open_agent(config)
    result = exporting.export(config, snapshot)
    model = tf.saved_model.load(tmp_path)
    assert set(model.signatures) == set(result["signatures"])
    if name not in ENV_RUNS:
        return
    observation, mask, _ = next(states(name))
    leaves, mask = Reader(snapshot).one(observation, mask)
    specs = model.signatures["serving_default"].structured_input_signature[1]
    inputs = result["example"]["inputs"]
    inputs |= dict(zip([k for k in inputs if k.startswith("observation")], leaves, strict=True))
    inputs |= {} if mask is None else {"legal_actions": [mask]}
    tensors = {k: tf.cast(np.array(x), specs[k].dtype) for k, x in inputs.items()}
    served = model.signatures["serving_default"](**tensors)
    first = EXPECTED[name].get("first_move_of_the_policy_alone", EXPECTED[name]["actions"][0])
    if name in WITH_AFTERSTATES:
        first = SavedAgent(snapshot).act(observation, mask)
    np.testing.assert_allclose(served["action"][0], first, atol=1e-4)
    np.testing.assert_allclose(served["value"][0], EXPECTED[name]["values"][0], rtol=1e-3)


def test_no_stored_file_holds_a_path_of_the_machine_that_made_it():
    for path, (_, data) in runs.contents(STORED).items():
        assert not re.search(rb"/(tmp|home|work|Users)/", data), path
