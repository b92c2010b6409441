"""An export is the agent or an error, answers legally, and deletes nothing of anyone else's."""

import functools
import re
import shlex

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

import muzero_tf
from muzero_tf import UserError, export
from muzero_tf.cli import messages
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.inference.exporting import converting, observations, serving
from muzero_tf.inference.exporting.agreement import ParityCheck
from muzero_tf.storage import models
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training.loop.progress import Run
from tests import runs
from tests.tiny_envs import Dispatch

pytestmark = pytest.mark.usefixtures("without_xla")

STORED = runs.ROOT / "testdata/runs"


@functools.cache
def loaded(name):
    return muzero_tf.load(STORED / name)


def signature_of(agent, sample=False):
    return serving.policy_signature(agent._policy, agent._spec, sample)


def test_only_what_an_export_wrote_is_replaced(tmp_path):
    agent, model = loaded("release_1/dqn"), tmp_path / "model"
    for _ in range(2):
        agent.export(model, xla=True)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]

    def is_refused(example):
        before = runs.contents(tmp_path)
        with pytest.raises(UserError, match=f"did not write, such as {example}"):
            agent.export(model)
        return runs.contents(tmp_path) == before

    for name in ("notes.txt", "assets/labels.txt", "variables/mine", "assets.extra/warmup"):
        (model / name).write_text("mine")
        assert is_refused(name)
        (model / name).unlink()
    tf.saved_model.save(tf.Module(), str(model))
    assert is_refused(r".*\.pb")
    (model / "assets.extra/muzero_tf.json").unlink()
    (model / "assets.extra/metadata.json").unlink()
    (model / "assets.extra").rmdir()
    assert is_refused("assets")


@pytest.mark.parametrize("kind", ["onnx", "litert"])
def test_a_model_file_is_replaced_only_if_it_is_as_an_export_left_it(kind, tmp_path):
    agent = loaded("release_1/dqn")
    path = tmp_path / f"model{converting.FORMATS[kind].suffix}"
    path.write_bytes(models.sealed(b"an earlier export"))
    assert agent.export(path, kind)["checked"]["from_the_run"] == 200
    models.require_own_file(path)
    for theirs in (b"their model", b"changed" + path.read_bytes()):
        path.write_bytes(theirs)
        with pytest.raises(UserError, match="export did not write"):
            agent.export(path, kind)
        assert path.read_bytes() == theirs


def test_the_check_takes_replay_or_else_live_episodes_and_the_agent_s_statistics():
    (seen,), _, real = observations.sample_batch(loaded("release_2/box")._snapshot, 200)
    assert real == 200
    np.testing.assert_allclose(np.hypot(seen[:, 0], seen[:, 1]), 1, rtol=1e-5)  # A pendulum's.

    snapshot = muzero_tf.load(STORED / "release_1/ppo")._snapshot
    snapshot.weights["observations/mean"] += 1000
    (seen,), _, real = observations.sample_batch(snapshot, 200)
    assert 0 < real < 200 and (np.abs(seen[real:] - 1000) < 20).all()


def test_one_wrong_row_fails_the_check_unless_it_is_a_near_tie():
    agent = muzero_tf.load(STORED / "release_1/dqn")

    def with_one_other_action():
        trial = ParityCheck(signature_of(agent), agent._snapshot)
        answers = {k: x.copy() for k, x in trial._answers().items()}
        answers["action"][7] ^= 1
        return trial.differences(answers)

    assert with_one_other_action() == (1, 0)
    for variable in agent._policy.variables:  # Every action gets the same Q.
        variable.assign(tf.ones_like(variable))
    assert with_one_other_action() == (0, 1)
    assert all((variable.numpy() == 1).all() for variable in agent._policy.variables)


def check_legal_whatever_the_input(agent, run, requests):
    spec, legal = agent._spec, requests.get("legal_actions")
    for bad in (np.nan, np.inf, -3e38):
        spoilt = {k: np.full_like(x, bad) for k, x in requests.items() if x.dtype.kind == "f"}
        answers = run(requests | spoilt)
        assert np.isfinite(bad) or np.isnan(answers["value"]).all()
        if spec.action_vector:
            spec.action_vector.encode(np.array(answers["action"]), len(answers["value"]))
        else:
            assert spec.allows(legal, np.array(answers["action"])).all()


@pytest.mark.parametrize("sample", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "name", ["1/dqn", "1/appo", "1/ppo", pytest.param("2/discrete", marks=pytest.mark.slow)]
)
def test_a_signature_answers_legally_whatever_the_input(name, sample):
    agent = loaded(f"release_{name}")
    signature = signature_of(agent, sample)
    seen, _, _ = observations.sample_batch(agent._snapshot, 2)
    requests = serving.requests(signature, agent._spec, seen, np.eye(2, dtype=bool))
    function = tf.function(signature.function)
    check_legal_whatever_the_input(agent, lambda x: function(**x), requests)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "kind"), [("1/appo", "onnx"), ("1/ppo", "litert"), ("2/discrete", "onnx")]
)
def test_a_converted_model_does_so_too(name, kind, tmp_path):
    agent = loaded(f"release_{name}")
    agent.export(tmp_path, kind)
    run = converting.FORMATS[kind].open(next(tmp_path.iterdir()).read_bytes())
    seen, _, _ = observations.sample_batch(agent._snapshot, 2)
    requests = serving.requests(signature_of(agent), agent._spec, seen, np.eye(2, dtype=bool))
    check_legal_whatever_the_input(agent, run, requests)


def test_each_entry_of_a_masked_action_is_legal():
    space = Dispatch().action_space
    spec = EnvSpec.of(spaces.Discrete(2), space, masked=True, players=1)
    legal = np.array([[1, 1, 0, 0, 1]] * 2, bool)
    chosen = np.float32([[1, 1, 0.25], [2, np.nan, np.nan]])
    action = serving._legal_action(spec, tf.constant(chosen), tf.constant(legal))
    assert action.numpy().tolist() == [[1, 1, 0.25], [0, 1, 0.5]]


@pytest.mark.slow
def test_a_simulator_run_exports_only_as_its_closing_lines_say(tmp_path, capsys):
    folder = STORED / "release_2/simulator"
    with pytest.raises(UserError, match="--nosearch"):
        loaded("release_2/simulator").export(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    fields = runs.summary(folder) | {"run_dir": folder}
    run = Run(**{k: x for k, x in fields.items() if k in Run.__dataclass_fields__})
    lines = messages.closing_lines(run, RunDirectory(folder).stored_flags())
    assert shlex.split(re.search("Export:(.*)", lines)[1])[-1] == "--nosearch"
    for flags in (dict(search=False, episodes=2), dict(num_simulations=0)):
        export.main(dict(run_dir=folder, output=tmp_path / "model", **flags))
        assert "The search is not inside" in capsys.readouterr().out


def test_keys_outside_ascii_keep_their_names_in_any_company():
    def names(*keys):
        space = spaces.Dict({key: spaces.Discrete(2) for key in keys})
        return serving.names_by_key(EnvSpec.of(space, space, masked=False, players=1))

    both = names("温度", "湿度", "Goal")
    assert len(set(both.values())) == 6 and names("湿度").items() <= both.items()
    assert both["observation['温度']"] == "observation_u6e29u5ea6"
    assert both["action['Goal']"] == "action_goal"


def test_tables_show_markup_as_text():
    trial = dict(flags={"env_kwargs": "<b>[a](b) *c* _d_"}, status="failed", score=None)
    trial |= dict(env_steps=0, error="<img src=x> `e`\x1b", run_dir="runs/a")
    text = messages.tuning_lines({"trials": [trial], "output": "best.flags"})
    assert r"--env_kwargs=&lt;b&gt;\[a\](b) \*c\* \_d\_" in text
    assert r"&lt;img src=x&gt; \`e\`" in text and "\x1b" not in text
