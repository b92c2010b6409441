"""`check` names each fault, and finds none in a sound environment."""

import json
import re

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from examples.take_away import TakeAway
from muzero_tf.checkup import report
from muzero_tf.checkup.config import CheckConfig
from muzero_tf.envs import source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.survey import Survey
from tests import runs


class Faulty(gymnasium.Env):
    observation_space = spaces.Dict(level=spaces.Box(0, 1, (2,)))
    action_space = spaces.Discrete(2)

    def __init__(self, fault=""):
        self.fault = fault

    def reset(self, *, seed=None, options=None):
        super().reset(seed=None if self.fault == "seed" else seed)
        self.steps = 0
        return self.observe()

    def step(self, action):
        self.steps += 1
        if self.fault == "raise":
            raise KeyError("lost")
        observation, info = self.observe()
        reward = {"large": 1e4, "zero": 0.0, "inf": np.inf}.get(self.fault, 1.0) * action
        over = self.steps == 5 and self.fault != "endless"
        return observation, reward, over and self.fault == "end", over, info

    def observe(self):
        level, late = self.np_random.random(2), self.steps == 3
        level[1] += {"outside": 1, "nan": np.nan}.get(self.fault, 0) if late else 0
        return {"level": level}, {"action_mask": [not (late and self.fault == "mask")] * 2}


class Missigned(TakeAway):
    def __init__(self, signs):
        self.signs = signs

    def step(self, action):
        mover = self.player
        observation, reward, *rest = super().step(action)
        return observation, reward * self.signs[mover], *rest


def problems(env, **kwargs):
    result = report.check(
        CheckConfig.parse(dict(env=env, env_kwargs=json.dumps(kwargs), steps=600))
    )
    return [f"{x['level']}: {x['message']}" for x in result["findings"] if x["level"] != "ok"]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("outside", r"warning: observation\['level'\]\[1\] ran from .* outside its space's 0 to 1"),
        ("nan", r"error: .*step 3.*observation\['level'\] holds a NaN"),
        ("inf", "error: .*the reward is (inf|nan)"),
        ("mask", "error: .*step 3.*allows no action"),
        ("raise", r"error: .*KeyError\('lost'\)\nTraceback"),
        ("seed", "warning: The seed is ignored"),
        ("endless", "warning: There seems to be no time limit"),
        ("end", "warning: .*report it as truncated"),
        ("large", r"warning: .*scale, about 1e\+04"),
        ("zero", "warning: Every reward"),
    ],
)
def test_each_fault_is_named(fault, expected):
    first, *others = problems(f"{__name__}:Faulty", fault=fault)
    assert re.match(expected, first) and not any("no time limit" in other for other in others)


@pytest.mark.parametrize("signs", [(1, -1), (-1, 1), (-1, -1)])
def test_rewards_from_the_wrong_side_are_suspect(signs):
    assert "signs are suspect" in problems(f"{__name__}:Missigned", signs=signs)[0]


@pytest.mark.parametrize(
    "env",
    [
        f"{__name__}:Faulty",
        "CartPole-v1",
        "examples.take_away:TakeAway",
        "examples.inventory:Inventory",
        "openspiel/tic_tac_toe",
    ],
)
def test_a_sound_environment_has_no_problem(env):
    assert [problem for problem in problems(env) if "steps per second" not in problem] == []


@pytest.mark.slow
def test_the_binary_lists_the_agents_and_fails_on_an_error():
    sound = runs.run_binary("check", env="Pendulum-v1", steps=400)
    assert (
        sound.returncode == 0 and "Agents that fit its spaces: muzero, ppo, appo." in sound.stdout
    )
    faulty = runs.run_binary("check", env=f"{__name__}:Faulty", env_kwargs='{"fault": "nan"}')
    assert faulty.returncode == 2 and "NaN" in faulty.stdout and "Traceback" not in faulty.stderr


@pytest.mark.parametrize(
    ("env", "expected"),
    [("FrozenLake-v1", True), ("Blackjack-v1", True), ("Taxi-v4", False), ("CartPole-v1", False)],
)
def test_chance_in_a_step_is_told_from_a_random_start(env, expected):
    found = source.find(env)
    assert Survey(discover_spec(found), found).has_chance() == expected
