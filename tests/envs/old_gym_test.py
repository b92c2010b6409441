"""Environments of the real `gym` package."""

import gym
import numpy as np
import pytest

import muzero_tf
from muzero_tf.envs import source
from muzero_tf.envs.environment import Environment
from tests import runs


class FourValues(gym.Env):
    """The older interface. Action 1 ends an episode, and action 2 claims a time limit."""

    observation_space = gym.spaces.Dict(
        x=gym.spaces.Box(0, 1, (1,)), rest=gym.spaces.Tuple([gym.spaces.MultiDiscrete([2, 3])])
    )
    action_space = gym.spaces.Discrete(3)

    def __init__(self, pay=1.0):
        self.pay = pay

    def seed(self, seed=None):
        self.rng = np.random.RandomState(seed)

    def reset(self):
        return {"x": self.rng.rand(1), "rest": ([1, 2],)}

    def step(self, action):
        return self.reset(), self.pay, action > 0, {"TimeLimit.truncated": action == 2}


gym.register("FourValues-v0", entry_point=FourValues, max_episode_steps=2, kwargs={"pay": 2.0})


@pytest.mark.parametrize("name", ["CartPole-v1", "Acrobot-v1", "Pendulum-v1"])
def test_a_gym_environment_steps_as_its_gymnasium_twin(name):
    old, new = (Environment(source.find(prefix + name)) for prefix in ("gym/", ""))
    assert old.spec == new.spec
    np.testing.assert_allclose(old.reset(3).observation, new.reset(3).observation)
    action = old.random_action(np.random.default_rng(0))
    np.testing.assert_allclose(old.step(action).observation, new.step(action).observation, 1e-5)


@pytest.mark.parametrize("env", [FourValues, f"gym/{__name__}:FourValues-v0"])
def test_four_values_tell_a_time_limit_from_an_end(env):
    environment = Environment(source.find(env, '{"pay": 5}'))
    first = environment.reset(1).observation
    for action, ends in [(0, (False, False)), (1, (True, False)), (2, (False, True))]:
        np.testing.assert_equal(environment.reset(1).observation, first)
        assert environment.step(action)[3:6] == (5, *ends)


def test_the_registered_limit_and_arguments_hold_in_training(tmp_path):
    flags = runs.TINY | dict(env=f"gym/{__name__}:FourValues-v0")
    muzero_tf.fit(**flags, run_dir=tmp_path)
    rows = [row for row in runs.metrics(tmp_path) if "actor/episode_length" in row]
    lengths = [row["actor/episode_length"] for row in rows]
    assert 1 < max(lengths) <= 2
    assert [row["actor/return"] for row in rows] == pytest.approx(2 * np.array(lengths))
