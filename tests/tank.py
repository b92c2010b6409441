"""A tank whose values are known, with rules for it and their logs."""

import gymnasium
import numpy as np
import pandas as pd
from gymnasium import spaces

from tests.tiny_envs import FULLY_OBSERVED

DRAIN, HOLD, FILL = range(3)
STEPS = 20


class Tank(gymnasium.Env):
    """A move adds -5, 0 or 5, and noise with a deviation of 1. The fuller, the more it pays."""

    metadata = FULLY_OBSERVED
    observation_space = spaces.Dict(level=spaces.Box(0, 100, (1,)), air=spaces.Box(-50, 50, (1,)))
    action_space = spaces.Discrete(3)

    def __init__(self, air=10.0):
        self.air = air

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.steps = self.np_random.uniform(30, 55), 0
        return seen(self.level, self.air), {}

    def step(self, action):
        self.steps += 1
        self.level = np.clip(self.level + 5 * (action - 1) + self.np_random.normal(), 0, 100)
        observation = seen(self.level, self.air + self.np_random.normal())
        return observation, self.level / 100, False, self.steps == STEPS, {"filled": action == FILL}


def seen(level, air=10):
    return {"level": np.float32([level]), "air": np.float32([air])}


def half_full(observation, info):
    return FILL if observation["level"][0] < 50 else DRAIN


class FillsThrice:
    def reset(self):
        self.moves = iter([FILL] * 3)

    def __call__(self, observation, info):
        return next(self.moves, HOLD)


def table(rule, episodes, random_share=0.0, seeds=None):
    """A row for each step, as a historian would keep it."""
    env, rng, rows = Tank(), np.random.default_rng(0), []
    for number, seed in enumerate(seeds or range(episodes)):
        observation, info = env.reset(seed=seed)
        getattr(rule, "reset", lambda: None)()
        for step in range(STEPS):
            action = rng.integers(3) if rng.random() < random_share else rule(observation, info)
            row = {"episode": number, "step": step} | {k: x[0] for k, x in observation.items()}
            observation, reward, _, _, info = env.step(action)
            rows.append(row | {"action": action, "reward": reward})
    return pd.DataFrame(rows)


def returns(rule, seeds):
    return table(rule, 0, seeds=seeds).groupby("episode").reward.sum().to_numpy()
