"""Environments that pay for guessing a coin, each of which draws it in another way."""

import copy
import random
import socket

import gymnasium
import numpy as np
from gymnasium import spaces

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
