"""Small environments that each need one ability. Name one as `--env=benchmarks.tasks:Recall`."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Recall(gymnasium.Env):
    """Shows one of four cues once, and 10 steps later pays 1 for naming it. Chance earns 0.25."""

    observation_space = spaces.MultiDiscrete([5, 11])
    action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(4)), 0
        return np.array([1 + self.cue, 0]), {}

    def step(self, action):
        done = self.steps == 10
        self.steps += not done
        return np.array([0, self.steps]), float(done and action == self.cue), done, False, {}


class DeepSea(gymnasium.Env):
    """Osband et al., 2020. Only 16 moves to the right in a row pay 1, and each costs a little.

    Which action means right is fixed at random for each cell.
    """

    SIZE = 16
    observation_space = spaces.Discrete(SIZE * (SIZE + 1) + 1)
    action_space = spaces.Discrete(2)
    _RIGHT = np.random.default_rng(0).integers(2, size=(SIZE, SIZE))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row = self.column = 0
        return 0, {}

    def step(self, action):
        right = action == self._RIGHT[self.row, self.column]
        self.row, self.column = self.row + 1, max(self.column + (1 if right else -1), 0)
        reward = (self.column == self.SIZE) - right * 0.01 / self.SIZE
        return self.row * self.SIZE + self.column, float(reward), self.row == self.SIZE, False, {}


def rescaled_cartpole(reward=1.0, observation=1.0, shift=0.0):
    """CartPole-v1 in other units."""
    env = gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda r: r * reward)
    space = spaces.Box(-np.inf, np.inf, (4,))
    return gymnasium.wrappers.TransformObservation(env, lambda x: x * observation + shift, space)


def door_key(size=5):
    """MiniGrid's DoorKey, with the usual wrapper that leaves only the image."""
    from minigrid.wrappers import ImgObsWrapper

    return ImgObsWrapper(gymnasium.make(f"MiniGrid-DoorKey-{size}x{size}-v0"))


def slippery_cliff():
    """Gymnasium's slippery CliffWalking, which has no time limit of its own."""
    return gymnasium.make("CliffWalkingSlippery-v1", max_episode_steps=200)
