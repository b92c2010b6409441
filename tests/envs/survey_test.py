"""The settings that a few episodes of random play call for."""

import itertools
import logging
import re
import types

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from muzero_tf.envs import random_play
from muzero_tf.envs.environment import Environment
from muzero_tf.training import launch


class Payroll(gymnasium.Env):
    """Pays `pay(step, action)`. It terminates, or is truncated, after `length(rng)` steps."""

    action_space = spaces.Discrete(2)

    def __init__(self, pay=lambda t, a: a, length=lambda rng: 10, terminates=True, shape=(1,)):
        self.pay, self.length, self.terminates = pay, length, terminates
        self.observation_space = shape if isinstance(shape, spaces.Box) else spaces.Box(0, 1, shape)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.end = 0, self.length(self.np_random)
        return self.observation_space.sample(), {}

    def step(self, action):
        self.t += 1
        over, seen = self.t == self.end, self.observation_space.sample()
        ends = (over, False) if self.terminates else (False, over)
        return seen, float(self.pay(self.t, action)), *ends, {}


def config(agent="lookahead", **kwargs):
    return launch.new_run(dict(env="payroll", agent=agent), {"env": lambda: Payroll(**kwargs)})[
        0
    ].agent


@pytest.mark.parametrize("agent", ["muzero", "dqn", "ppo", "appo"])
@pytest.mark.parametrize(
    ("kwargs", "discount"),
    [
        (dict(), 0.95),
        (dict(length=lambda rng: 200, terminates=False), 0.98),
        (dict(length=lambda rng: 50, terminates=False), 0.95),
        (dict(length=lambda rng: 50, terminates=False, pay=lambda t, a: t == 9), 0.98),
        (dict(length=lambda rng: 1000), 0.99),
        (dict(length=lambda rng: rng.integers(5, 20)), 0.99),
        (dict(length=lambda rng: 500, pay=lambda t, a: t == 500), 0.998),
    ],
)
def test_the_discount_follows_the_episode(agent, kwargs, discount):
    assert config(agent, **kwargs).discount == discount


@pytest.mark.parametrize(("terminates", "expected"), [(True, (0.9933, 3)), (False, (0.99, 1))])
def test_continuous_actions_that_can_end_an_episode_look_further(terminates, expected):
    def make():
        env = Payroll(lambda t, a: 1, lambda rng: rng.integers(5, 20) if terminates else 2000)
        env.action_space = spaces.Box(-1, 1, (1,))
        env.spec = gymnasium.envs.registration.EnvSpec("payroll", max_episode_steps=1000)
        return gymnasium.wrappers.TimeLimit(env, 1000)

    found = launch.new_run(dict(env="payroll", agent="lookahead"), {"env": make})[0].agent
    assert (found.discount, found.td_steps) == expected


def test_an_offset_is_taken_only_where_no_action_can_end_an_episode():
    wage = dict(pay=lambda t, a: 100 + a)
    for kwargs, expected in [
        (wage, (100, 10)),
        (wage | dict(terminates=False), (100, 0)),
        (wage | dict(length=lambda rng: rng.integers(5, 20)), (0, 0)),
        (dict(pay=lambda t, a: -1, terminates=False), (0, 0)),
    ]:
        found = config(**kwargs)
        assert (found.reward_offset, found.offset_steps) == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("mean_length", [700, 5000])
def test_a_rare_end_rules_out_an_offset(mean_length):
    """The first 1,200 steps show one end, or none."""
    found = config(pay=lambda t, a: 100 + a, length=lambda rng: rng.geometric(1 / mean_length))
    assert (found.reward_offset, found.offset_steps) == (0, 0)


def test_a_long_wait_raises_the_discount_though_episodes_are_only_cut():
    waiting = dict(length=lambda rng: 500, pay=lambda t, a: 9 * (t == 400), terminates=False)
    assert config(**waiting).discount == 0.9975


@pytest.mark.parametrize(("size", "ends"), [(1, (20, 5)), (100, (215, 20))])
def test_the_papers_supports_hold_what_random_play_suggests(size, ends):
    env = {"env": lambda: Payroll(pay=lambda t, a: -size * a, terminates=False)}
    found = launch.new_run(dict(env="payroll", recipe="paper"), env).settings.agent
    assert (found.value_support, found.reward_support) == ends
    assert (found.value_bins, found.reward_bins) == (2 * ends[0] + 1, 2 * ends[1] + 1)


@pytest.mark.parametrize(
    ("limits", "waits"),
    [(dict(steps=100), [89]), (dict(steps=9), []), (dict(steps=100, seconds=30), [])],
)
def test_a_long_look_says_once_how_long_it_may_take(limits, waits, monkeypatch, caplog):
    clock = types.SimpleNamespace(monotonic=itertools.count().__next__)  # A second for each step.
    _, inputs, _ = launch.new_run(dict(env="CartPole-v1", memory=False))
    monkeypatch.setattr(random_play, "time", clock)
    caplog.clear()
    with Environment(inputs.source, inputs.spec) as environment, caplog.at_level(logging.INFO):
        list(random_play.play(environment, **limits))
    assert list(map(int, re.findall(r"up to (\d+) s more", caplog.text))) == waits


def test_a_huge_penalty_shortens_the_returns():
    varied = dict(length=lambda rng: rng.integers(20, 60))
    assert config(**varied).td_steps == 3
    assert config(**varied, pay=lambda t, a: -1e4 if t == 3 else a).td_steps == 1


def test_only_sparse_rewards_are_replayed_by_priority():
    assert config().priority_alpha == 0
    assert config(pay=lambda t, a: -1).priority_alpha == 0
    assert config(length=lambda rng: 50, pay=lambda t, a: t == 50).priority_alpha == 0.5


def test_moves_are_random_only_where_random_play_wanders_unpaid():
    unpaid = dict(length=lambda rng: rng.integers(40, 60), pay=lambda t, a: 0)
    assert config(**unpaid, terminates=False).random_move_share == 0.3
    assert config(terminates=False).random_move_share == 0


@pytest.mark.parametrize(
    ("pay", "shape", "expected"),
    [
        (lambda t, a: -(t == 12), (1,), (0.95, 1, 0.3)),
        (lambda t, a: 0, (1,), (0.95, 1, 0.3)),
        (lambda t, a: 0, (7, 7, 2), (0.9, 1, 0.3)),
        (lambda t, a: t == 3, (1,), (0.99, 3, 0)),
        (lambda t, a: -1, (1,), (0.98, 3, 0)),
    ],
)
def test_lookahead_hurries_and_explores_where_only_the_end_pays(pay, shape, expected):
    def make():
        env = Payroll(pay, lambda rng: rng.integers(10, 13), shape=shape)
        env.spec = gymnasium.envs.registration.EnvSpec("payroll", max_episode_steps=100)
        return gymnasium.wrappers.TimeLimit(env, 100)

    found = launch.new_run(dict(env="payroll", agent="lookahead"), {"env": make})[0].agent
    assert (found.discount, found.td_steps, found.random_move_share) == expected


@pytest.mark.parametrize(
    ("clock", "length", "terminates", "expected"),
    [
        (lambda t: 5000 - 3 * t, 40, True, (0.9975, 40)),
        (lambda t: 0, 40, True, (0.95, 1000)),
        (lambda t: t % 24, 72, True, (0.9722, 1000)),
        (lambda t: t, 40, False, (0.95, 1000)),
        (lambda t: t, 200, True, (0.99, 1000)),
    ],
)
def test_lookahead_hardly_discounts_a_short_episode_whose_end_it_sees_coming(
    clock, length, terminates, expected
):
    def make():
        env = Payroll(length=lambda rng: length, terminates=terminates, shape=(50,))
        space = spaces.Box(-np.inf, np.inf, (51,))
        return gymnasium.wrappers.TransformObservation(
            env, lambda x: np.float32([*x, clock(env.t)]), space
        )

    found = launch.new_run(dict(env="payroll", agent="lookahead"), {"env": make})[0].agent
    assert (found.discount, found.paid_steps) == expected


@pytest.mark.parametrize(
    ("terminates", "expected"), [(True, (0.5, 0.9933, 3)), (False, (1, 0.99, 1))]
)
def test_lookahead_works_harder_and_looks_further_where_quantities_can_end_an_episode(
    terminates, expected
):
    def make():
        env = Payroll(lambda t, a: 1, lambda rng: rng.integers(10, 20), terminates)
        env.action_space = spaces.Box(-1, 1, (1,))
        env.spec = gymnasium.envs.registration.EnvSpec("payroll", max_episode_steps=1000)
        return gymnasium.wrappers.TimeLimit(env, 1000)

    found = launch.new_run(dict(env="payroll", agent="lookahead"), {"env": make})[0].agent
    assert (found.steps_per_update, found.discount, found.td_steps) == expected


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (spaces.Box(-np.inf, np.inf, (5, 3, 3)), ("mlp", 0, 0)),
        (spaces.Box(0, 1, (7, 7, 2)), ("conv", 0, 0)),
        (spaces.Box(0, 1, (10, 10, 4), bool), ("conv", 0, 1)),
        (spaces.Box(0, 255, (40, 40, 3), np.uint8), ("conv", 3, 2)),
        (spaces.Box(0, 255, (4, 24, 24, 3), np.uint8), ("conv", 0, 1)),
        (spaces.Box(0, 255, (4, 24, 24), np.uint8), ("conv", 0, 1)),
    ],
)
def test_tables_pictures_and_stacks(space, expected):
    found = config(shape=space)
    assert (found.network, found.history, found.augment_shift) == expected
