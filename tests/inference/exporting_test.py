"""An exported model acts as the loaded agent does, in a process that has only its runtime."""

import functools
import re
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import muzero_tf
from muzero_tf.agents.prima import tasks
from muzero_tf.cli.messages import export_lines
from muzero_tf.envs import source
from muzero_tf.envs.environment import Environment
from muzero_tf.inference.config import ExportConfig
from muzero_tf.inference.exporting import exporting
from muzero_tf.inference.exporting.serving import input_names
from muzero_tf.inference.snapshot import open_agent
from muzero_tf.search import gumbel_search
from tests import runs
from tests.tiny_envs import Aim, MaskedCue

pytestmark = pytest.mark.slow

STORED = runs.ROOT / "testdata/runs"
OBSERVATIONS = 1000
SMALL = dict(hidden_size=16, batch_size=32, max_env_steps=1400, eval_episodes=4, quiet=True)
SMALL |= dict(eval_min_steps=0)

SERVER = """
import sys
import numpy as np
sys.modules["muzero_tf"] = sys.modules["gymnasium"] = None
import tensorflow as tf

model = tf.saved_model.load(sys.argv[1])
act = model.signatures["serving_default"]
inputs = np.load(sys.argv[2])
parts = [act(**{k: inputs[k][rows] for k in inputs}) for rows in np.split(np.arange(1000), [1, 8])]
np.savez(sys.argv[3], **{k: np.concatenate([part[k] for part in parts]) for k in parts[0]})
"""


PORTABLE_SERVER = """
import sys
import numpy as np
sys.modules["muzero_tf"] = sys.modules["tensorflow"] = None
if sys.argv[1].endswith(".onnx"):
    import onnxruntime

    session = onnxruntime.InferenceSession(sys.argv[1])
    names = [output.name for output in session.get_outputs()]
    act = lambda **inputs: dict(zip(names, session.run(None, inputs)))
else:
    from ai_edge_litert.interpreter import Interpreter

    act = Interpreter(sys.argv[1]).get_signature_runner()
""" + SERVER[SERVER.index("inputs = ") :]


def export(run_dir, output, **flags):
    config = ExportConfig(run_dir=run_dir, output=output, **flags)
    return exporting.export(config, open_agent(config))


def play(run_dir, env, model):
    """The loaded agent's episodes. The model carries its own state along them."""
    agent, environment = muzero_tf.load(run_dir), Environment(source.find(env))
    spec, rng, act = environment.spec, np.random.default_rng(0), model.signatures["serving_default"]
    inputs = act.structured_input_signature[1]
    blank = {k: np.zeros(x.shape[1:], x.dtype.name) for k, x in inputs.items() if "state" in k}
    requests, answers, over = [], [], True
    for step in range(OBSERVATIONS):
        if over:
            agent.reset()
            seen, state = environment.reset(step), blank
        leaves = [
            x + np.reshape(leaf.starts or 0, x.shape if leaf.starts else ())
            for leaf, x in zip(spec.leaves, seen.observation, strict=True)
        ]
        request = dict(zip(input_names(spec.leaves), leaves, strict=True)) | state
        request |= {} if spec.action_vector else {"legal_actions": seen.legal_actions}
        requests.append({k: np.asarray(x, inputs[k].dtype.name) for k, x in request.items()})
        observation = environment.env.state if spec.game else leaves[0]
        if env is MaskedCue:
            observation = {"cue": leaves[0], "rest": (leaves[1],)}
        mask = seen.legal_actions if spec.masked else None
        value = agent.value(observation, mask)
        answers.append((action := agent.act(observation, mask), value))
        if state:
            result = act(**{k: x[None] for k, x in requests[-1].items()})
            state = {k: result[k][0].numpy() for k in state}
        at_random = spec.action_vector or spec.game or not state
        seen = environment.step(
            environment.random_action(rng) if at_random else action - spec.action_start
        )
        over = seen.terminated or seen.truncated
    return spec, {k: np.array([x[k] for x in requests]) for k in requests[0]}, answers


long = functools.partial(pytest.param, marks=pytest.mark.long)


@pytest.mark.parametrize(
    ("env", "flags", "others"),
    [
        ("CartPole-v1", "format_1_cartpole", ""),
        ("openspiel/tic_tac_toe", "format_1_tictactoe", ""),
        ("Pendulum-v1", "format_1_pendulum", "litert"),
        long(MaskedCue, dict(agent="muzero", history=1, head_size=16), "litert onnx"),
        (MaskedCue, dict(history=1, head_size=16, model_size=16, horizon=2), "litert onnx"),
        long(
            "Pendulum-v1",
            dict(head_size=16, model_size=16, horizon=3, warmup_steps=1000),
            "litert onnx",
        ),
        (MaskedCue, dict(agent="dqn", history=2), ""),
        long(MaskedCue, dict(agent="appo", lstm_size=8), "litert onnx"),
        ("Pendulum-v1", dict(agent="ppo"), ""),
        (functools.partial(Aim, "multi_discrete"), dict(agent="ppo"), "onnx"),
    ],
)
def test_the_model_agrees_with_the_loaded_agent(env, flags, others, tmp_path):
    run_dir = STORED / flags if isinstance(flags, str) else tmp_path / "run"
    if not isinstance(flags, str):
        muzero_tf.fit(env=env, run_dir=run_dir, **SMALL, **flags)
    export(run_dir, tmp_path / "model")
    spec, requests, answers = play(run_dir, env, tf.saved_model.load(tmp_path / "model"))
    np.savez(tmp_path / "in.npz", **requests)
    servers = {"model": SERVER}
    for name in others.split():
        result = export(run_dir, tmp_path, format=name)
        assert not result["search_left_out"]
        servers[result["output"]] = PORTABLE_SERVER
    for model, server in servers.items():
        program = [sys.executable, "-c", server, model, "in.npz", "out.npz"]
        subprocess.run(program, cwd=tmp_path, check=True)
        check_agreement(dict(np.load(tmp_path / "out.npz")), spec, requests, answers)


def check_agreement(served, spec, requests, answers):
    actions, values = zip(*answers, strict=True)
    assert served["action"].shape == np.shape(actions)
    same = np.abs(served["action"] - actions).reshape(OBSERVATIONS, -1).max(axis=1) <= 1e-4
    print(f"{same.sum()} of {OBSERVATIONS} agree")
    assert same.mean() >= 0.99
    np.testing.assert_allclose(served["value"], values, rtol=1e-3, atol=1e-3)
    if not spec.action_vector:
        legal = requests["legal_actions"]
        assert legal[range(OBSERVATIONS), served["action"] - spec.action_start].all()
        if "policy" in served:
            np.testing.assert_allclose((served["policy"] * legal).sum(axis=1), 1, rtol=1e-4)


@pytest.mark.usefixtures("without_xla")
def test_a_search_that_the_format_cannot_hold_is_left_out_only_if_asked(tmp_path, monkeypatch):
    # The search then needs an operation that LiteRT really lacks, and the policy does not.
    monkeypatch.setattr(gumbel_search.portable, "divide_no_nan", lambda x, y: tf.sinh(x))
    agent = muzero_tf.load(STORED / "format_1_tictactoe", num_simulations=2)
    with pytest.raises(muzero_tf.UserError, match=r"lacks Sinh.*--nosearch"):
        agent.export(tmp_path / "agent.tflite", "litert")
    assert not list(tmp_path.iterdir())
    result = agent.export(tmp_path / "agent.tflite", "litert", search=False, episodes=2)
    assert result["search_left_out"] and result["agreement"] >= 0.99
    assert re.search(r"The agent scores .* with its search, and this model", export_lines(result))
    assert [path.name for path in tmp_path.iterdir()] == ["agent.tflite"]


def test_prima_answers_as_the_loaded_solver_does_at_any_size(tmp_path):
    result = export(STORED / "format_1_prima", tmp_path)
    model, solver = tf.saved_model.load(tmp_path), muzero_tf.load(STORED / "format_1_prima")
    rng = np.random.default_rng(0)
    for name in result["signatures"]:
        for n in (5, 14):
            families = tasks.draw(tasks.BY_NAME[name], rng, 10, n).relations[..., :4]
            served = model.signatures[name](relations=families)
            for i, family in enumerate(families):
                np.testing.assert_equal(
                    (served["answer"][i].numpy(), served["plan"][i].numpy()),
                    tuple(solver.answer(name, family)),
                )
