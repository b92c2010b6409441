"""Copies are independent, do not foresee chance, and leave the original as it was."""

import collections
import copy
import random

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.classic_control import CartPoleEnv

from muzero_tf import UserError
from muzero_tf.envs import source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.simulators.audit import audit
from muzero_tf.envs.simulators.borrowing import Borrower
from muzero_tf.envs.simulators.choice import make_simulator
from tests import coins
from tests.tiny_envs import FULLY_OBSERVED


def audited(env):
    found = source.find(env)
    return audit(found, discover_spec(found))


def blurred(env):
    return wrappers.TransformObservation(env, np.sign, env.observation_space)


def declared(env):
    env.metadata = env.metadata | {"fully_observed": True}
    return env


class WindyPole(CartPoleEnv):
    pass


class Resealed(coins.Reflipped):
    def flip(self):
        return int(self.flips[0])


class ZooCards(coins.ZooCalls):
    def observe(self, agent):
        return 0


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
        ("pettingzoo/classic/connect_four-v3", "copy.deepcopy"),
        ("MinAtar/Breakout-v1", "copy.deepcopy"),
        ("gym/CartPole-v1", "copy.deepcopy"),
        ("Blackjack-v1", "copy.deepcopy"),
        (lambda: wrappers.FlattenObservation(gymnasium.make("CartPole-v1")), "copy.deepcopy"),
        (lambda: declared(blurred(gymnasium.make("CartPole-v1"))), "copy.deepcopy"),
        (lambda: coins.Coin("system"), "copy.deepcopy"),
        (coins.Cloned, "clone()"),
        (coins.Reflipped, "clone()"),
        (lambda: coins.Redrawing(coins.Coin()), "clone()"),
    ],
)
def test_the_audit_names_the_method_or_refuses_with_the_remedy(env, method):
    if method is None:  # Box2D's world lives outside Python.
        with pytest.raises(UserError, match=r"clone\(\) that returns an independent copy"):
            audited(env)
    else:
        result = audited(env)
        assert result.method == method and result.steps_per_second > 0


@pytest.mark.parametrize(
    ("env", "cause"),
    [(coins.Connected, "cannot be copied.*socket"), (coins.Shallow, "independent")],
)
def test_bad_copies_are_refused(env, cause):
    with pytest.raises(UserError, match=rf"{cause}.*clone\(\)"):
        audited(env)


@pytest.mark.parametrize(
    ("env", "culprit"),
    [
        (coins.DrawnAhead, "DrawnAhead"),  # Its base is declared.
        (Resealed, "Resealed"),  # Its base has a clone().
        (WindyPole, "WindyPole"),
        (ZooCards, "ZooCards"),
        (lambda: coins.Peeking(coins.Coin()), "Peeking"),
        (lambda: coins.Peeking(coins.Reflipped()), "Peeking"),
        (lambda: coins.Peeking(gymnasium.make("CartPole-v1")), "Peeking"),
        (lambda: blurred(gymnasium.make("CartPole-v1")), "TransformObservation"),
    ],
)
def test_what_may_hide_something_is_refused_with_both_remedies(env, culprit):
    remedies = r'metadata = {"fully_observed": True}.*def clone\(self\):'
    with pytest.raises(UserError, match=f"(?s)add this to {culprit},.*{remedies}"):
        audited(env)


def test_openspiel_is_believed_that_a_game_hides_something():
    with pytest.raises(UserError, match=r"hidden information.*--model=learned"):
        audited("openspiel/blackjack")


@pytest.mark.parametrize("env", [coins.Reflipped, lambda: coins.Redrawing(coins.Coin())])
def test_a_clone_draws_its_secrets_anew_and_not_from_the_real_dice(env):
    environment = Environment(source.find(env))
    environment.reset(0)
    before = environment.env.np_random.bit_generator.state
    assert draws(environment, 0, 400).time_steps.reward.mean() == pytest.approx(0.5, abs=0.12)
    assert environment.env.np_random.bit_generator.state == before


def test_copies_of_blackjack_do_not_know_the_dealer_s_card():
    environment, results = Environment(source.find("Blackjack-v1")), []
    for hidden in (7, 10):  # Against the player's 19, the dealer would stand and lose, or win.
        environment.reset(0)
        game = environment.env.unwrapped
        game.player, game.dealer = [10, 9], [10, hidden]
        results.append(draws(environment, 0, 400).time_steps.reward.tolist())
        assert game.dealer == [10, hidden]
    assert results[0] == results[1] and np.mean(results[0]) == pytest.approx(-0.02, abs=0.15)


def test_copies_of_a_taxi_do_not_know_whether_its_passenger_is_fickle():
    environment = Environment(source.find("Taxi-v4", '{"fickle_passenger": true}'))
    environment.reset(0)
    taxi, results = environment.env.unwrapped, []
    for taxi.fickle_step in (False, True):
        taxi.s = taxi.encode(0, 0, 4, 1)
        results.append(draws(environment, 0, 20).time_steps.observation[0].tolist())
    assert results[0] == results[1] and len(np.unique(results[0])) > 1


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


class Porter(gymnasium.Env):
    """Is paid, after 100 steps, for how far it has come."""

    metadata = FULLY_OBSERVED
    observation_space = gymnasium.spaces.Discrete(101)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, tie):
        way = self.way = []
        self.pay = {
            "closure": lambda: sum(self.way),
            "default": lambda env=self: sum(env.way),
            "part": lambda: sum(way),
            "none": self.distance,
        }[tie]

    def distance(self):
        return sum(self.way)

    def reset(self, *, seed=None, options=None):
        self.way.clear()
        return 0, {}

    def step(self, action):
        self.way.append(1 + action)
        is_over = len(self.way) == 100
        return len(self.way), is_over * self.pay(), is_over, False, {}


@pytest.mark.parametrize("tie", ["closure", "default", "part"])
def test_a_copy_that_is_paid_for_the_original_s_position_is_refused(tie):
    with pytest.raises(UserError, match="not independent"):
        audited(lambda: Porter(tie))
    audited(lambda: Porter("none"))


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (Porter("closure"), "still refers to the original"),
        (coins.DrawnAhead(), "fully_observed"),
        (gymnasium.make_vec("CartPole-v1", 2), "VectorEnv, which cannot be copied"),
    ],
)
def test_the_simulator_that_is_lent_to_act_is_held_to_the_same_rules(env, cause):
    own = Environment(source.borrowed(env))
    state = own.reset(0)
    with pytest.raises(UserError, match=cause):
        Borrower(own.spec).borrow(env, state.observation, state.legal_actions)


class Odometer(gymnasium.Env):
    """Its copies share one count. No two of them step alike, which looks like chance."""

    observation_space = gymnasium.spaces.Box(0, np.inf, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.count, self.steps = [0], 0
        return np.float32(self.count), {}

    def step(self, action):
        self.count[0] += 1
        self.steps += 1
        return np.float32(self.count), 0.0, self.steps == 20, False, {}

    def clone(self):
        return copy.copy(self)


def test_copies_that_move_the_original_are_refused_though_they_seem_to_roll_dice():
    with pytest.raises(UserError, match="stepping them changed the original's episode"):
        audited(Odometer)
