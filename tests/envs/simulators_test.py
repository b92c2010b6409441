"""Copies are independent, do not foresee chance, and leave the original as it was."""

import collections
import random

import numpy as np
import pytest

from muzero_tf import UserError
from muzero_tf.envs import source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.simulators.audit import audit
from muzero_tf.envs.simulators.choice import make_simulator
from tests import coins


def audited(env):
    found = source.find(env)
    return audit(found, discover_spec(found))


def draws(environment, action, count):
    simulator = make_simulator(environment.spec)
    with simulator.planning([environment]) as (root,):
        seeds, actions = np.full(count, 7, np.uint64), np.full(count, action)
        return simulator.step([root] * count, actions, seeds, np.arange(count))


@pytest.mark.parametrize(
    ("env", "method"),
    [
        ("openspiel/backgammon", "OpenSpiel's states"),
        ("LunarLander-v3", None),
        ("FrozenLake-v1", "copy.deepcopy"),
        ("pettingzoo.classic.connect_four_v3:env", "copy.deepcopy"),
        (coins.Cloned, "clone()"),
    ],
)
def test_the_audit_names_the_method_or_refuses_with_the_remedy(env, method):
    if method is None:  # Box2D's world lives outside Python.
        with pytest.raises(UserError, match=r"clone\(\) that returns an independent copy"):
            audited(env)
    else:
        result = audited(env)
        assert (result.method, result.warning) == (method, "") and result.steps_per_second > 0


@pytest.mark.parametrize(
    ("env", "cause"),
    [(coins.Connected, "cannot be copied.*socket"), (coins.Shallow, "independent")],
)
def test_bad_copies_are_refused(env, cause):
    with pytest.raises(UserError, match=rf"{cause}.*--model=learned"):
        audited(env)


def test_luck_that_is_drawn_ahead_brings_a_warning():
    assert "draw its luck in advance" in audited(coins.DrawnAhead).warning


@pytest.mark.parametrize("way", coins.WAYS)
def test_copies_flip_fairly_and_disturb_nothing(way):
    def play(plans):
        coins.MODULE_GENERATOR.bit_generator.state = np.random.PCG64(0).state
        environment, flips = Environment(source.find(lambda: coins.Coin(way))), []
        for seed in range(4):
            environment.reset(seed)
            np.random.seed(seed), random.seed(seed)
            if plans:
                assert draws(environment, 0, 400).time_steps.reward.mean() == pytest.approx(
                    0.5, abs=0.12
                )
            flips += environment.step(0).reward, environment.step(0).reward
        return flips * (way != "system"), np.random.random(), random.random()

    assert play(plans=True) == play(plans=False)


def test_openspiel_s_dice_fall_evenly():
    environment = Environment(source.find("openspiel/pig"))
    environment.reset(0)
    rolled, stopped = draws(environment, 0, 60), draws(environment, 1, 2)
    counts = collections.Counter(state.history()[-1] for state in rolled.states)
    assert len(counts) == 6 and set(counts.values()) <= {9, 10, 11}
    assert not rolled.certain.any() and stopped.certain.all()
    assert environment.env.state.history() == []
