"""Gymnasium environments whose every output a test can predict."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from muzero_tf.envs import source
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.vector.batch import SerialBatch


class Turn(NamedTuple):
    observation: Any = (0.0, 0.0)
    reward: Any = 0.0
    terminated: Any = False
    truncated: Any = False
    info: Any = None


class Scripted(gymnasium.Env):
    """Gives the first turn at reset and the next at each step. A turn may be an exception."""

    def __init__(self, *turns, observation_space=None, action_space=None):
        self.observation_space = observation_space or spaces.Box(-9, 9, (2,))
        self.action_space = action_space or spaces.Discrete(3)
        self.turns = turns or [Turn()]
        self.actions = []
        self.closed = False

    def reset(self, *, seed=None, options=None):
        self.actions = []
        observation, *_, info = self._turn()
        return observation, info

    def step(self, action):
        self.actions.append(action)
        return self._turn()

    def close(self):
        self.closed = True

    def _turn(self):
        turn = self.turns[len(self.actions)]
        if isinstance(turn, Exception):
            raise turn
        return *turn[:4], turn.info or {}


class Clock(gymnasium.Env):
    """Shows (seed % 1000, time, sum of actions) in one reused array, and pays 1 a step.

    An episode lasts 1 + seed % 5 steps. Then an even seed terminates and an odd one is truncated.
    The action `time % 3` is illegal.
    """

    observation_space = spaces.Box(0, 1000, (3,))
    action_space = spaces.Discrete(3)

    def __init__(self):
        self.seeds = []
        self.closed = False
        self._shown = np.zeros(3, np.float32)

    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        self._shown[:] = seed % 1000, 0, 0
        return self._shown, self._info()

    def step(self, action):
        seed = self.seeds[-1]
        assert self._shown[1] < length_of(seed), "The episode has ended."
        assert self._info()["action_mask"][action], "The action is illegal."
        self._shown += 0, 1, action
        over = self._shown[1] == length_of(seed)
        return self._shown, 1.0, over and seed % 2 == 0, over and seed % 2 == 1, self._info()

    def close(self):
        self.closed = True

    def _info(self):
        return {"action_mask": np.arange(3) != self._shown[1] % 3}


def length_of(seed):
    return 1 + seed % 5


def batch_of(env, size):
    found = source.find(env)
    return SerialBatch(found, Environment(found).spec, size)
