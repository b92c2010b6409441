"""What a run is scored on and by: another environment, figures from `info`, and drawn actions."""

import json
from unittest.mock import MagicMock, Mock

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import muzero_tf
from muzero_tf.core.contract import Evaluation
from muzero_tf.training.config import RunConfig
from muzero_tf.training.loop.judge import Judge
from muzero_tf.training.loop.progress import Progress
from tests import runs

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_xla")]


class Wages(gymnasium.Env):
    """Pays `wage` for each of `days` steps, whatever is done."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self, wage=1, days=3):
        self.wage, self.days = wage, days

    def reset(self, *, seed=None, options=None):
        self.day = 0
        return 0, {}

    def step(self, action):
        self.day += 1
        return 0, self.wage, self.day == self.days, False, {"day": self.day}


class Corridor(gymnasium.Env):
    """Sutton and Barto's example 13.1. No fixed action gets out, and random ones soon do."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.steps = self.cell = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        self.cell = max(0, self.cell + (1 if (action == 1) != (self.cell == 1) else -1))
        return 0, -1.0, self.cell == 3, self.steps == 100, {}


def test_a_held_out_scenario_and_its_figures_reach_every_report(tmp_path, capsys):
    flags = dict(max_env_steps=128, log_every_steps=64, run_dir=tmp_path / "run", **runs.BRIEF_DQN)
    judging = dict(eval_env_kwargs={"days": 4}, info_metrics=["day", "day:last", "missing"])
    run = muzero_tf.fit(env=Wages, env_kwargs={"wage": 2}, **flags, **judging)
    assert (run.best_return, run.final_return, run.standard_error, run.random_return) == (
        8,
        8,
        0,
        8,
    )
    assert run.info == {"day": 10, "day:last": 4, "missing": None}
    last = runs.metrics(run)[-1]
    assert (last["actor/return"], last["info/day"], last["eval_info/day"]) == (6, 6, 10)
    assert ("scalars", "eval_info/day:last") in runs.event_steps(run)
    printed = capsys.readouterr()
    assert "day:last: 4" in printed.out and "had the key 'missing'" in printed.err

    agent = muzero_tf.load(run)
    assert agent.evaluate(episodes=2)["info"]["day"]["values"] == [10, 10]
    assert agent.evaluate(Wages(5, 1), episodes=2)["returns"] == [5, 5]
    assert agent.evaluate(f"{__name__}:Wages", 2, info_metrics="")["returns"] == [6, 6]
    judging = dict(eval_env_kwargs='{"days": 5}', info_metrics="day:max", episodes=2)
    done = runs.run_binary("compare", run.run_dir, "--json", output=tmp_path / "out", **judging)
    (group,) = json.loads(done.stdout)["groups"]
    assert (group["final_return"], group["info"]) == (10, {"day:max": 5})
    assert "| day:max |" in (tmp_path / "out/table.md").read_text()


def test_an_environment_with_other_spaces_cannot_score_a_run(tmp_path):
    with pytest.raises(
        muzero_tf.UserError, match="--eval_env=CartPole-v1 does not have the spaces"
    ):
        muzero_tf.fit(env=Wages, eval_env="CartPole-v1", run_dir=tmp_path)


def test_a_greedy_agent_that_is_stuck_says_so_and_can_be_served_by_draws(tmp_path, capsys):
    run = muzero_tf.fit(env=Corridor, agent="ppo", max_env_steps=1024, run_dir=tmp_path / "run")
    assert run.final_return == -100 and "act(sample=True)" in capsys.readouterr().err
    agent = muzero_tf.load(run)
    assert agent.evaluate(sample=True)["mean_return"] > -20
    draws = []
    for _ in range(2):
        agent.reset(seed=3)
        draws.append([agent.act(0, sample=True) for _ in range(30)])
    assert draws[0] == draws[1] and set(draws[0]) == {0, 1}

    import onnxruntime

    model = onnxruntime.InferenceSession(agent.export(tmp_path, "onnx", sample=True)["output"])
    inputs = dict(observation=np.zeros(4000, int), legal_actions=np.ones((4000, 2), bool))
    noise = np.random.default_rng(0).random((4000, 2), np.float32)
    actions, odds = model.run(["action", "policy"], inputs | {"noise": noise})
    assert actions.mean() == pytest.approx(odds[0, 1], abs=0.03)
    assert agent.act_batch(inputs["observation"], sample=True).mean() == pytest.approx(
        odds[0, 1], abs=0.03
    )


@pytest.mark.parametrize(("opponent", "kept"), [("", 0), ("random", 1)])
def test_in_a_game_only_a_clearly_worse_score_keeps_older_weights(opponent, kept):
    saved, scores = [], [[1, 1, 1, -1] * 8, [1, 1, -1] * 8, [-1, -1, -1, -1, 1] * 8]
    run = RunConfig(eval_opponent=opponent)
    worker_spec = Mock(settings=Mock(run=run), description=dict)
    worker_spec.spec.unsearchable = ""
    transport = Mock(take_evaluation=lambda wait: Evaluation(scores.pop(0), 0, 0))
    checkpoints = Mock(read_best=lambda: None, save_best=saved.append)
    judge = Judge(worker_spec, checkpoints, transport, MagicMock(), Progress(), lambda f: f())
    for number in range(3):
        judge.start({"number": number})
        judge.take_score(wait=True, clock=float)
    assert saved[-1]["weights"] == {"number": kept}
