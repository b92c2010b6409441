"""Habits of real simulators are named before training, and sound environments raise no doubt."""

import functools
import sys
from contextlib import nullcontext

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

import muzero_tf
from muzero_tf import UserError
from muzero_tf.checkup import report
from muzero_tf.checkup.config import CheckConfig
from muzero_tf.envs import source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.logs import episodes as logs
from muzero_tf.errors import EnvironmentCrash
from muzero_tf.training import launch
from tests import habits


def warnings_at_the_start(caplog, env, **flags):
    started = launch.new_run(dict(env=source.name_of(env), **flags), {"env": env})
    return started.settings, caplog.text


class Daytime(habits.Echo):
    """The sine follows from its last two values, and just as well from the hour."""

    observation_space = gymnasium.spaces.Box(-99, 99, (2,))

    def step(self, action):
        observation, reward, *_ = super().step(action)
        return observation, reward, False, self.steps == 60, {}

    def show(self):
        return np.float32([self.steps, np.sin(self.steps / 4)])


class Centred(gymnasium.ObservationWrapper):
    """A user's own normaliser, which no attribute gives away."""

    mean = 0.0
    observation_space = gymnasium.spaces.Box(-99, 99, (1,))

    def observation(self, observation):
        self.mean += 0.1 * (observation - self.mean)
        return observation - self.mean


class Metered(habits.Stamped):
    def __init__(self):
        super().__init__(10**12, np.int64)

    def show(self):
        return {"stamp": np.array([self.base + 60 * self.steps])}


class Coarse(habits.Stamped):
    """It rounds a large number itself, to a few of float32's steps."""

    def __init__(self):
        super().__init__(1.7e9, np.float32)

    def show(self):
        return {"stamp": np.float32([self.base + 100 * self.cue])}


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (habits.OneBench, "share one simulator"),
        (habits.Seats, "no seat is free"),
        (habits.normalised, "NormalizeObservation and NormalizeReward"),
        (lambda: Centred(habits.Echo()), "learns across episodes"),
        (Metered, "observation['stamp'][0] only ever rises"),
        (Coarse, "observation['stamp'] holds numbers"),
    ],
)
def test_train_and_check_name_the_habit(env, message, caplog, monkeypatch):
    settings, logged = warnings_at_the_start(caplog, env)
    assert message in logged and len(caplog.records) == 1
    assert (settings.agent.num_envs == 1) == (env in (habits.OneBench, habits.Seats))
    monkeypatch.setattr(habits, "subject", env, raising=False)
    monkeypatch.setattr(report, "_agents", lambda spec: {})
    findings = report.check(CheckConfig(env="tests.habits:subject", steps=400))["findings"]
    assert any(message in x["message"] and x["level"] == "warning" for x in findings)
    assert all(x["level"] != "error" for x in findings) and not habits.Seats.open


@pytest.mark.parametrize(
    ("env", "flags"),
    [
        *((name, {}) for name in ("CartPole-v1", "Pendulum-v1", "Acrobot-v1", "LunarLander-v3")),
        (habits.GlobalDice, {}),
        (Daytime, {}),
        (functools.partial(habits.Stamped, 10**6, np.int64), {}),
        (functools.partial(habits.Stamped, 10**12, np.int64), {}),
        (habits.without_velocities, {}),
        (habits.Seats, dict(num_envs=1)),
    ],
)
def test_a_sound_environment_raises_no_doubt(env, flags, caplog):
    assert not warnings_at_the_start(caplog, env, **flags)[1]


def test_several_copies_of_one_simulator_are_refused_unless_each_has_a_process(caplog):
    with pytest.raises(UserError, match=r"share one simulator.*--num_envs=4"):
        warnings_at_the_start(caplog, habits.OneBench, num_envs=4)
    settings, logged = warnings_at_the_start(caplog, habits.OneBench, num_envs=4, env_processes=4)
    assert settings.agent.num_envs == 4 and not logged


@pytest.mark.parametrize(("zero", "steps"), [(0, 0), (273, 0), (273, 100)])
def test_logs_in_other_units_are_refused_unless_play_follows(zero, steps, caplog):
    class Unbounded(habits.Echo):
        observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))

    episode = dict(observations=zero + np.float32([[50], [51], [52]]), actions=[0, 1])
    episode |= dict(rewards=[1, 1], terminations=[0, 0], truncations=[0, 1])
    flags = dict(env="unbounded", dataset="<logs>", max_env_steps=steps)
    passed = dict(env=Unbounded, dataset=logs.Dataset(logs.listed([episode])))
    message = "runs from 323 to 325 in the logs, and from 50 to 52 in random play"
    with pytest.raises(UserError, match=message) if zero and not steps else nullcontext():
        launch.new_run(flags, passed)
    assert (message in caplog.text) == bool(steps)


def test_an_exit_is_a_crash_and_a_game_that_would_cause_one_is_refused():
    with pytest.raises(EnvironmentCrash, match="SystemExit"):
        Environment(source.find(lambda: sys.exit(0)))
    with pytest.raises(UserError, match="cannot play it"):
        source.find("atari/combat")


def test_normalisers_come_off_and_the_other_wrappers_stay():
    made = habits.normalised()
    environment = Environment(source.borrowed(made))
    states = [environment.reset(0), *(environment.step(0) for _ in range(4))]
    assert {x.observation[0].item() for x in states} <= {50, 51, 52} and states[-1].truncated
    assert {x.reward for x in states} <= {0, 1}
    assert isinstance(made.env, wrappers.NormalizeReward)
    assert muzero_tf.make_env("tests.habits:normalised").reset()[0] >= 50


def test_frozen_statistics_stay_and_so_do_those_of_an_older_run():
    frozen = wrappers.NormalizeObservation(habits.Echo())
    frozen.update_running_mean = False
    older = source.EnvSource("older", habits.normalised, keeps_normalizers=True)
    assert Environment(source.borrowed(frozen)).left_out == Environment(older).left_out == []


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (lambda: wrappers.ClipReward(habits.normalised(), -1, 1), "ClipReward depends on them"),
        (lambda: gymnasium.vector.SyncVectorEnv([habits.normalised]), "has a NormalizeObservation"),
    ],
)
def test_a_normaliser_that_cannot_come_off_is_refused_by_name(env, message):
    with pytest.raises(UserError, match=message):
        discover_spec(source.find(env))


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("PongNoFrameskip-v4", "atari/pong"),
        ("Atari/space-invaders", "atari/space_invaders"),
        ("atari:breakuot", "atari/breakout"),
        ("ALE/pong", "ALE/Pong-v5"),
    ],
)
def test_a_mistyped_atari_name_gets_a_suggestion(name, meant, monkeypatch):
    monkeypatch.delitem(gymnasium.registry, name, raising=False)
    with pytest.raises(UserError, match=f"Did you mean {meant}"):
        source.find(name)
