"""Environments with bad habits, through the whole loop."""

import functools
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import muzero_tf
from tests import habits, runs

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_xla")]

DQN = dict(agent="dqn", hidden_size=16, warmup_steps=100, epsilon_steps=500, learning_rate=0.01)
DQN |= dict(max_env_steps=1024, eval_every_steps=256, eval_episodes=8, quiet=True)


@pytest.mark.parametrize(
    ("env", "bare", "best"),
    [(habits.OneBench, habits.OneBench, 5), (habits.normalised, habits.Echo, 4)],
)
def test_the_served_agent_earns_what_the_run_reported(env, bare, best, tmp_path):
    run = muzero_tf.fit(env=env, run_dir=tmp_path, **DQN)
    assert run.final_return == best
    assert muzero_tf.load(run).evaluate(bare, episodes=10)["mean_return"] == 5


@pytest.mark.parametrize("seats", [1, 2])
def test_evaluations_take_turns_with_play_and_change_nothing(seats, tmp_path):
    flags = DQN | dict(num_envs=seats, max_env_steps=600)
    few = muzero_tf.fit(
        env=habits.Seats, env_kwargs={"seats": seats}, run_dir=tmp_path / "a", **flags
    )
    assert len(muzero_tf.load(few).evaluate(episodes=6)["returns"]) == 6 and not habits.Seats.open
    assert runs.same_weights(few, muzero_tf.fit(env=habits.Echo, run_dir=tmp_path / "b", **flags))


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [(dict(seats=3), "Only 3 of 16 .*--num_envs=3"), (dict(broken=True), "not supported")],
)
def test_no_copy_is_left_open_when_a_run_cannot_start(kwargs, message, tmp_path):
    with pytest.raises(muzero_tf.UserError, match=message):
        muzero_tf.fit(env=functools.partial(habits.Seats, **kwargs), run_dir=tmp_path, **DQN)
    assert not habits.Seats.open


def test_relative_paths_stay_where_they_were_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = DQN | dict(env=habits.Roaming, run_dir="runs/a", max_env_steps=256)
    assert muzero_tf.fit(**flags).run_dir == Path("runs/a")
    with pytest.raises(muzero_tf.UserError, match="cannot continue with --seed=1"):
        muzero_tf.fit(**flags, seed=1)
    muzero_tf.load("runs/a").evaluate(episodes=1, record="logs")
    assert Path.cwd() == tmp_path and sorted(os.listdir()) == ["logs", "runs"]


def test_keys_that_are_not_text_load_and_export_under_any_folder_name(tmp_path):
    agent = muzero_tf.load(muzero_tf.fit(env=habits.Keyed, run_dir=tmp_path / "[a]*", **DQN))
    assert [agent.act({(1, "a"): cue, 4: 0}) for cue in range(3)] == [0, 1, 2]
    for name in ("saved_model", "litert"):
        result = agent.export(tmp_path / "[b]" / name, name)
        assert Path(result["output"]).exists() and len(result["example"]["inputs"]) == 3


def test_a_clock_s_last_digit_is_learned_and_served(tmp_path):
    env = functools.partial(habits.Stamped, 2**61, np.int64)
    agent = muzero_tf.load(muzero_tf.fit(env=env, run_dir=tmp_path, **DQN))
    stamps = 2**61 + np.arange(3)[:, None]
    assert agent.act_batch({"stamp": stamps}).tolist() == [0, 1, 2]
    model = onnxruntime.InferenceSession(agent.export(tmp_path, "onnx")["output"])
    inputs = dict(observation_stamp=stamps, legal_actions=np.ones((3, 3), bool))
    assert model.run(["action"], inputs)[0].tolist() == [0, 1, 2]
    assert agent.export(tmp_path, "litert")["agreement"] == 1


def test_a_valve_with_loose_bounds_is_learned_and_served(tmp_path):
    env = functools.partial(habits.Valve, -300, 700)
    flags = dict(agent="ppo", learning_rate=0.003, max_env_steps=12_000, epochs=4, quiet=True)
    run = muzero_tf.fit(env=env, run_dir=tmp_path, **flags)
    assert run.final_return > -6, "The best constant flow earns -10."
    agent, demands = muzero_tf.load(run), np.float32([[16], [20], [24]])
    model = onnxruntime.InferenceSession(agent.export(tmp_path, "onnx")["output"])
    (flows,) = model.run(["action"], dict(observation=demands))
    np.testing.assert_allclose(flows, agent.act_batch(demands), atol=1e-3)
    assert agent.export(tmp_path, "litert")["agreement"] == 1


class Marathon(habits.Echo):
    """Pays 1 a step, and ends by itself just past the usual limit of an evaluation."""

    def step(self, action):
        self.steps += 1
        return self.next_cue(), 1.0, False, self.steps == 10_050, {}


def test_a_long_episode_is_scored_whole(tmp_path):
    flags = DQN | dict(max_env_steps=192, num_envs=1, eval_episodes=1)
    run = muzero_tf.fit(env=Marathon, run_dir=tmp_path, **flags)
    assert (run.final_return, run.random_return, run.warnings) == (10_050, 10_050, [])
    result = muzero_tf.load(run).evaluate(episodes=1, max_episode_steps=50_000)
    assert (result["returns"], result["cut_short"]) == ([10_050], 0)
