"""The lookahead agent, through the whole loop."""

import dataclasses
import functools
import shutil

import gymnasium
import keras
import numpy as np
import pytest
from gymnasium import spaces

import muzero_tf
from muzero_tf import extend
from muzero_tf.storage.run_directory import RunDirectory
from tests import runs
from tests.tiny_envs import FULLY_OBSERVED, Dice, Dispatch

pytestmark = pytest.mark.slow

SMALL = dict(hidden_size=32, head_size=32, model_size=32, batch_size=32, warmup_steps=500)
SMALL |= dict(eval_episodes=64, eval_min_steps=0, quiet=True)


class Locks(gymnasium.Env):
    """Shows one of four locks. Its own key opens it, which pays 1 a step later.

    The key that was tried is then stuck, and the others are legal. Chance earns 0.25.
    """

    metadata = FULLY_OBSERVED
    observation_space = spaces.Dict(lock=spaces.Discrete(4), key=spaces.Discrete(5))
    action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lock, self.key = int(self.np_random.integers(4)), 4
        return self.show()

    def step(self, action):
        assert action != self.key
        if self.key < 4:
            return self.show()[0], float(self.key == self.lock), True, False, self.show()[1]
        self.key = int(action)
        return self.show()[0], 0.0, False, False, self.show()[1]

    def show(self):
        return {"lock": self.lock, "key": self.key}, {"action_mask": np.arange(4) != self.key}


class Blindfold(keras.Layer):
    def call(self, x):
        return 0 * x + 1


@dataclasses.dataclass(frozen=True)
class Blind(extend.LookaheadConfig):
    """Its actor and its critic see nothing, so all that it earns above chance is the planner's."""

    def make_actor(self):
        return Blindfold()

    def make_critic(self):
        return Blindfold()


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    flags = SMALL | dict(discount=0.9, max_env_steps=5000, learning_rate=0.005)
    return muzero_tf.fit(env=Locks, agent=Blind, run_dir=tmp_path_factory.mktemp("run"), **flags)


def test_planning_beats_the_policy_and_the_run_ships_it(blind):
    planning = blind.planning
    assert blind.final_return == 1 and planning["horizon"] == 2
    assert planning["policy_return"] < 0.5 and planning["gain"] > 5 * planning["standard_error"]
    for lines, least, most in ((None, 1, 1), (0, 0.1, 0.4)):
        agent = muzero_tf.load(blind, num_simulations=lines, allow_imports=True)
        assert least <= agent.evaluate(Locks)["mean_return"] <= most


def test_a_plan_has_the_known_values_and_a_legal_line(blind, tmp_path):
    agent = muzero_tf.load(blind, allow_imports=True)
    seen = [{"lock": lock, "key": 4} for lock in range(4)]
    assert agent.act_batch(seen, np.ones((4, 4))).tolist() == [0, 1, 2, 3]
    for lock, observation in enumerate(seen):
        plan = agent.plan(observation, [1, 1, 1, 1])
        np.testing.assert_allclose(plan.q_values, 0.9 * np.eye(4)[lock], atol=0.1)
        assert plan.action == agent.act(observation, [1, 1, 1, 1]) == lock
        assert plan.visit_counts.tolist() == [8] * 4
        first, second = plan.line
        assert first.action == lock != second.action and second.reward == pytest.approx(1, abs=0.1)
    assert agent.plan(seen[0], [0, 1, 1, 1]).q_values[0] == -np.inf
    assert len(agent.evaluate(Locks, episodes=1, explain=tmp_path)["files"]) == 3


def test_a_resume_compares_policies_and_proves_the_planner_again(blind, tmp_path):
    folder = shutil.copytree(blind, tmp_path / "run")
    before = RunDirectory(folder).checkpoints.read_best()
    flags = dict(env=Locks, allow_imports=True, quiet=True)
    run = muzero_tf.fit(run_dir=folder, max_env_steps=5200, **flags)
    assert run.best_return == blind.best_return == before["score"] < 0.5
    assert run.final_return == 1


@pytest.mark.long
def test_it_does_not_count_on_luck_and_takes_a_simulator(tmp_path):
    flags = SMALL | dict(discount=1, horizon=1, max_env_steps=16_000, batch_size=128)
    agent = muzero_tf.load(
        muzero_tf.fit(env=Dice, run_dir=tmp_path, **flags), "latest", num_simulations=64
    )
    plan = agent.plan(0)
    np.testing.assert_allclose(plan.q_values, [0.25, 0.5], atol=0.08)
    assert plan.action == agent.act(0) == 1 and plan.visit_counts.sum() == 64

    env = Dice()
    env.reset(seed=0)
    env.face = 2
    assert agent.plan(2, simulator=env).q_values.tolist() == [-1, 1]
    assert agent.act(2, simulator=env) == 1 and env.face == 2
    env.face = 0
    assert 0 < agent.plan(0, simulator=env).q_values[1] < 1  # Both good and bad rolls came up.


@pytest.mark.parametrize("mixed", [True, False])
@pytest.mark.long
def test_mixed_and_factored_actions_are_learned_planned_and_exported(mixed, tmp_path):
    env = functools.partial(Dispatch, mixed, masked=True)
    flags = SMALL | dict(max_env_steps=1500 if mixed else 2500, learning_rate=0.005, horizon=1)
    run = muzero_tf.fit(env=env, run_dir=tmp_path / "run", **flags)
    assert min(run.final_return, run.planning["policy_return"]) > 1.9 > 1.75 > run.random_return
    name = "onnx" if mixed else "litert"
    assert muzero_tf.load(run).export(tmp_path, name)["agreement"] > 0.99


@pytest.mark.usefixtures("without_xla")
def test_a_picture_gets_no_world_model_and_can_still_be_asked(tmp_path):
    flags = SMALL | dict(max_env_steps=700, eval_episodes=2, max_episode_steps=20)
    del flags["model_size"]
    run = muzero_tf.fit(env="MinAtar/Breakout-v1", run_dir=tmp_path / "run", **flags)
    assert not any("world_model" in path for path in runs.latest_weights(run))
    assert [x["horizon"] for x in run.planning["tried"]] == [0]
    agent, (observation, _) = muzero_tf.load(run), muzero_tf.make_env("MinAtar/Breakout-v1").reset()
    plan = agent.plan(observation)
    assert [x.action for x in plan.line] == [agent.act(observation)]
    assert len(agent.evaluate(episodes=1, explain=tmp_path)["files"]) == 2
