"""Environments that pay for guessing a coin, each of which draws it in another way."""

import copy
import random
import socket

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from tests.tiny_envs import FULLY_OBSERVED

MODULE_GENERATOR = np.random.default_rng(0)


def _in_closure(seed):
    rng = np.random.default_rng(seed)
    return lambda: rng.integers(2)


# By name: what an episode's seed makes, and the flip that is drawn from that.
WAYS = {
    "np_random": (lambda env, seed: env.np_random, lambda x: x.integers(2)),
    "global_numpy": (lambda env, seed: np.random.seed(seed), lambda _: np.random.randint(2)),
    "global_python": (lambda env, seed: random.seed(seed), lambda _: random.randrange(2)),
    "module": (lambda env, seed: None, lambda _: MODULE_GENERATOR.integers(2)),
    "random_state": (lambda env, seed: np.random.RandomState(seed), lambda x: x.randint(2)),
    "nested": (lambda env, seed: {"a": [random.Random(seed)]}, lambda x: x["a"][0].randrange(2)),
    "closure": (lambda env, seed: _in_closure(seed), lambda x: x()),
    "space": (lambda env, seed: spaces.Discrete(2, seed=seed), lambda x: x.sample()),
    "system": (lambda env, seed: None, lambda _: np.random.default_rng().integers(2)),
}


class Coin(gymnasium.Env):
    """Two guesses, which are worth 1 in all. It shows their count, and the last flip."""

    metadata = FULLY_OBSERVED
    observation_space = spaces.MultiDiscrete([3, 2])
    action_space = spaces.Discrete(2)

    def __init__(self, way="np_random"):
        self.way = way

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.source, self.guesses = WAYS[self.way][0](self, seed), 0
        return np.array([0, 0]), {}

    def flip(self):
        return int(WAYS[self.way][1](self.source))

    def step(self, action):
        flip = self.flip()
        self.guesses += 1
        return np.array([self.guesses, flip]), float(action == flip), self.guesses == 2, False, {}


class Connected(Coin):
    """`copy.deepcopy` fails on it."""

    def __init__(self):
        super().__init__()
        self.connection = socket.socket()

    def close(self):
        self.connection.close()


class Cloned(Connected):
    """Its copies even share its generator."""

    def clone(self):
        return copy.copy(self)


class Shallow(Coin):
    """Its copies share the list that counts the guesses."""

    def reset(self, *, seed=None, options=None):
        self.made = []
        return super().reset(seed=seed)

    def step(self, action):
        self.guesses = min(len(self.made), 1)
        self.made.append(action)
        return super().step(action)

    def clone(self):
        return copy.copy(self)


class DrawnAhead(Coin):
    """Flips both coins at the start, so that no reseeding can change them."""

    def reset(self, *, seed=None, options=None):
        start = super().reset(seed=seed)
        self.flips = self.np_random.integers(2, size=2)
        return start

    def flip(self):
        return int(self.flips[self.guesses])


class Reflipped(DrawnAhead):
    """Its copies flip the coins that are still to come anew."""

    def clone(self):
        twin = copy.deepcopy(self)
        twin.flips = self.np_random.integers(2, size=2)
        return twin


class Peeking(gymnasium.Wrapper):
    """Pays for guessing a coin of its own, which it flips at the start."""

    def reset(self, *, seed=None, options=None):
        start = super().reset(seed=seed)
        self.flip = self.np_random.integers(2)
        return start

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, float(action == self.flip), *rest


class Redrawing(Peeking):
    def clone(self):
        twin = copy.deepcopy(self)
        twin.flip = twin.np_random.integers(2)
        return twin


class Calls(Coin):
    """The same guesses as a game for two: a wrong one costs 1."""

    metadata = FULLY_OBSERVED

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0], {"to_play": 0}

    def step(self, action):
        observation, reward, *ends, _ = super().step(action)
        return observation, 2 * reward - 1, *ends, {"to_play": self.guesses % 2}


class SealedCalls(Calls, DrawnAhead):
    """Both coins are flipped at the start."""

    def flip(self):
        return DrawnAhead.flip(self)


class ReflippedCalls(SealedCalls):
    clone = Reflipped.clone


class ZooCalls(AECEnv):
    """`Calls` for PettingZoo. It pays only through `last()`."""

    metadata = FULLY_OBSERVED
    possible_agents = agents = ("north", "south")

    def observation_space(self, agent):
        return spaces.Discrete(3)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def observe(self, agent):
        return self.calls

    def reset(self, seed=None, options=None):
        self.dice, self.calls, self.agent_selection = np.random.default_rng(seed), 0, "north"
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(4)
        )
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        self.won = 1 if action == self.dice.integers(2) else -1
        self._cumulative_rewards[self.agent_selection] = self.won
        self.calls += 1
        self.agent_selection = self.agents[self.calls % 2]
        self._cumulative_rewards[self.agent_selection] -= self.won
        self.terminations = dict.fromkeys(self.agents, self.calls == 2)
