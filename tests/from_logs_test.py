"""From a CSV file, with no environment, to a verdict and a running service."""

import contextlib
import itertools
import json
import re
import subprocess
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

import muzero_tf
from muzero_tf.cli import messages
from tests import runs, tank

pytestmark = pytest.mark.slow

SMALL = dict(hidden_size=32, head_size=32, model_size=32, batch_size=64, quiet=True)
SEEDS = range(1000, 1050)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "logs.csv"
    aims = itertools.cycle([20, 50, 100])  # So the logs reach all levels that an agent may.

    def rule(observation, info):
        return tank.FILL if observation["level"][0] < rule.aim else tank.DRAIN

    rule.reset = lambda: setattr(rule, "aim", next(aims))
    frame = tank.table(rule, 200, random_share=0.3).rename(columns=str.title)
    frame.to_csv(path, sep=";", decimal=",", index=False)
    return path


@pytest.fixture(scope="module")
def run(logs):
    flags = SMALL | dict(max_updates=800, eval_every_steps=400, history=1)
    return muzero_tf.fit(dataset=logs, run_dir=logs.parent / "run", **flags)


@pytest.fixture(scope="module")
def agent(run):
    return muzero_tf.load(run)


def test_a_run_on_a_table_closes_with_an_estimate_near_the_truth(run, agent, logs):
    result = agent.evaluate(tank.Tank, episodes=200, baseline=tank.half_full)
    assert result["baseline"]["difference"] > 2 * result["baseline"]["standard_error"]
    (low, high), estimate = run.estimate["interval"], run.estimate["estimate"]
    assert estimate == pytest.approx(result["mean_return"], rel=0.05)
    assert run.estimate["logged_return"] < low < estimate < high and run.estimate["horizon"] == 8
    assert run.final_return is None and run.estimate["episodes"] == 40
    reported = [x["dataset_updates"] for x in runs.metrics(run) if "evaluation/estimate" in x]
    assert reported == [400, 800]
    assert "90% interval" in messages.closing_lines(run, {"env": "", "agent": "lookahead"})
    assert muzero_tf.fit(dataset=logs, run_dir=run.run_dir, quiet=True) == run


def test_logs_that_never_vary_cannot_tell(agent):
    result = agent.evaluate(dataset=tank.table(tank.half_full, 100))
    assert result["estimate"] is None and "hardly vary" in result["reason"]
    assert "cannot tell" in messages.evaluation_lines(result)


def test_check_says_what_a_run_would_make_of_a_table(logs):
    done = runs.run_binary("check", dataset=logs)
    assert done.returncode == 0, done.stderr
    assert "3,800 steps in 200 episodes" in done.stdout and f"--dataset={logs}" in done.stdout


def test_exports_say_what_they_take(agent, tmp_path):
    agent.export(tmp_path / "saved", search=False, episodes=0)
    described = json.loads((tmp_path / "saved/assets.extra/metadata.json").read_text())
    assert described["inputs"]["observation_level"]["names"] == ["Level"]
    assert described["outputs"]["action"]["high"] == [2]
    assert described["source"]["dataset"] == "logs.csv"
    for name, format in (("x.onnx", "onnx"), ("x.tflite", "litert")):
        agent.export(tmp_path / name, format, search=False, episodes=0)
    held = onnxruntime.InferenceSession(tmp_path / "x.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(held["muzero_tf.metadata"]) == described
    assert json.dumps(described).encode() in (tmp_path / "x.tflite").read_bytes()


@pytest.fixture(scope="module")
def ask(run):
    command = runs.command("serve", run_dir=run.run_dir, port=0)
    with subprocess.Popen(command, env=runs.environment(), stdout=subprocess.PIPE, text=True) as x:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def ask(path, body=None):
            data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
            try:
                with contextlib.closing(opener.open(url + path, data, timeout=60)) as answer:
                    return answer.status, json.load(answer)
            except urllib.error.HTTPError as error:
                return error.code, json.load(error)

        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", x.stdout.readline())[0]
            yield ask
        finally:
            x.terminate()


def test_the_service_gives_the_answers_of_act_to_many_episodes_at_once(ask, agent):
    def episode(levels):
        answer, answers = {}, []
        for level in levels:
            body = {"observation": {"level": level, "air": [10]}, "memory": answer.get("memory")}
            answers.append(answer := ask("/act", body)[1])
        return answers

    episodes = np.random.default_rng(0).uniform(20, 100, (8, 5)).tolist()
    for levels, answers in zip(episodes, ThreadPoolExecutor(8).map(episode, episodes), strict=True):
        agent.reset()
        for level, answer in zip(levels, answers, strict=True):
            assert answer["action"] == agent.act(tank.seen(level))
            assert answer["memory"] == [x.tolist() for x in agent.memory]


def test_it_plans_predicts_keeps_limits_and_describes_itself(ask):
    body = {"observation": {"Level": 59, "Air": 10}}
    plan = ask("/plan", body | {"limits": {"Level": [None, 60]}})[1]
    assert plan["action"] == tank.DRAIN and plan["line"][0]["action"] == tank.DRAIN
    future = ask("/predict", body | {"actions": [tank.DRAIN] * 2})[1]
    assert [x["Level"] for x in future["mean"]] == pytest.approx([54, 49], abs=2)
    assert ask("/health")[1]["status"] == "ok"
    for path, described in ask("/openapi.json")[1]["paths"].items():
        if content := described.get("post", {}).get("requestBody"):
            request = content["content"]["application/json"]
            assert request["schema"]["properties"]["observation"]["required"] == ["Air", "Level"]
            assert ask(path, request["example"])[0] == 200


GOOD = {"observation": {"Level": 50, "Air": 10}}


@pytest.mark.parametrize(
    ("path", "body", "status", "named"),
    [
        ("/act", b"{", 400, "not JSON"),
        ("/act", b" " * (2**20 + 1), 413, "1,048,576 bytes"),
        ("/act", [], 422, "observation"),
        ("/act", {}, 422, "observation is missing"),
        ("/act", {"observation": {"Level": 50}}, 422, "Air"),
        ("/act", {"observation": {"Level": "high", "Air": 1}}, 422, "Level"),
        ("/act", {"observation": {"Level": [[1], 2], "Air": 1}}, 422, "Level"),
        ("/act", {"observation": {"Level": float("nan"), "Air": 1}}, 422, "Level"),
        ("/act", GOOD | {"limit": {}}, 422, "'limit' is no field"),
        ("/act", GOOD | {"limits": {"Depth": [0, 1]}}, 422, "limits name 'Depth'"),
        ("/act", GOOD | {"legal_actions": [0, 0, 0]}, 422, "legal_actions"),
        ("/act", GOOD | {"memory": [[1], [2], [3]]}, 422, "memory"),
        ("/predict", GOOD | {"actions": [9]}, 422, "action"),
        ("/predict", GOOD | {"actions": [0] * 101}, 422, "actions"),
    ],
    ids=range(14),
)
def test_a_bad_request_is_told_its_fault(ask, path, body, status, named):
    found, answer = ask(path, body)
    assert found == status and named in answer["detail"]
