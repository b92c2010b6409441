"""`check` names each fault, and finds none in a sound environment."""

import json
import re

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from examples.take_away import TakeAway
from muzero_tf import UserError
from muzero_tf.checkup import report
from muzero_tf.checkup.config import CheckConfig
from muzero_tf.training import launch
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


class Declared(Missigned):
    metadata = Missigned.metadata | {"pays_the_mover": True}


class Solitary(TakeAway):
    def step(self, action):
        *outcome, info = super().step(action)
        return *outcome, info | {"to_play": 0}


def findings(env, steps=600, **kwargs):
    config = CheckConfig.parse(dict(env=env, env_kwargs=json.dumps(kwargs), steps=steps))
    return [f"{x['level']}: {x['message']}" for x in report.check(config)["findings"]]


def problems(env, steps=600, **kwargs):
    return [x for x in findings(env, steps, **kwargs) if not x.startswith("ok")]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("outside", r"warning: observation\['level'\]\[1\] ran from .* outside its space's 0 to 1"),
        ("nan", r"error: .*step 3.*observation\['level'\] holds a NaN"),
        ("inf", "error: .*the reward is (inf|nan)"),
        ("mask", "error: .*step 3.*allows no action"),
        ("raise", r"error: .*KeyError\('lost'\)\nTraceback"),
        ("seed", "warning: The seed is ignored"),
        ("endless", "warning: .*There seems to be no time limit"),
        ("zero", "warning: Every reward"),
    ],
)
def test_each_fault_is_named(fault, expected):
    steps = 10_000 if fault in ("endless", "zero") else 600
    first, *others = problems(f"{__name__}:Faulty", steps, fault=fault)
    assert re.match(expected, first) and not any("no time limit" in other for other in others)


@pytest.mark.parametrize("signs", [(1, -1), (-1, 1), (-1, -1)])
def test_rewards_from_the_wrong_side_stop_check_and_train_until_they_are_vouched_for(signs):
    (problem,) = problems(f"{__name__}:Missigned", signs=signs)
    assert re.match('error: .*signs are suspect.*{"pays_the_mover": True}', problem)
    flags = dict(env=f"{__name__}:Missigned", env_kwargs=json.dumps({"signs": signs}))
    with pytest.raises(UserError, match=re.escape(problem.removeprefix("error: "))):
        launch.new_run(flags)
    assert not problems(f"{__name__}:Declared", signs=signs)
    assert launch.new_run(flags | {"env": f"{__name__}:Declared"}).inputs.spec.multiplayer


def test_a_game_in_which_the_turn_never_passes_is_refused():
    with pytest.raises(UserError, match="only one player ever moved"):
        launch.new_run(dict(env=f"{__name__}:Solitary"))


@pytest.mark.parametrize(
    ("fault", "note"), [("end", "report it as truncated"), ("large", "ran from 0 to 1e+04")]
)
def test_what_does_no_harm_is_only_noted(fault, note):
    found = findings(f"{__name__}:Faulty", fault=fault)
    assert all(x.startswith("ok") for x in found) and any(note in x for x in found)


def blurred():
    return gymnasium.wrappers.TransformObservation(gymnasium.make("CartPole-v1"), np.round, None)


@pytest.mark.parametrize(
    ("env", "holder"), [("Faulty", "Faulty"), ("blurred", "its wrapper TransformObservation")]
)
def test_the_layer_that_must_vouch_for_copies_is_named(env, holder):
    assert any(f"give {holder} metadata" in x for x in findings(f"{__name__}:{env}"))


def test_actions_can_be_repeated_as_in_training():
    config = CheckConfig(env=f"{__name__}:Faulty", steps=60, action_repeat=5)
    assert "60 ended, after 1 steps." in [x["message"] for x in report.check(config)["findings"]]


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
    assert problems(env) == []


@pytest.mark.slow
def test_the_binary_lists_the_agents_and_fails_on_an_error():
    sound = runs.run_binary("check", env="Pendulum-v1", steps=400)
    assert (
        sound.returncode == 0
        and "Agents that fit its spaces: lookahead, muzero, ppo, appo." in sound.stdout
    )
    faulty = runs.run_binary("check", env=f"{__name__}:Faulty", env_kwargs='{"fault": "nan"}')
    assert faulty.returncode == 2 and "NaN" in faulty.stdout and "Traceback" not in faulty.stderr
