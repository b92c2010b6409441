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


def minigrid(name):
    """A task of MiniGrid, with the usual wrapper that leaves only the image."""
    from minigrid.wrappers import ImgObsWrapper

    return ImgObsWrapper(gymnasium.make(f"MiniGrid-{name}-v0"))


def door_key(size=5):
    return minigrid(f"DoorKey-{size}x{size}")


def slippery_cliff():
    """Gymnasium's slippery CliffWalking, which has no time limit of its own."""
    return gymnasium.make("CliffWalkingSlippery-v1", max_episode_steps=200)


class Courier(gymnasium.Env):
    """Ten parcels. Send each by the right one of three routes, at the speed that suits that route.

    A parcel pays 1 for its route, and up to 1 more for the speed. The best is 20, and chance 5.
    """

    observation_space = spaces.Box(-1, 1, (2,))
    action_space = spaces.Dict(route=spaces.Discrete(3, start=1), speed=spaces.Box(0, 100, (1,)))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._next_parcel(), {}

    def step(self, action):
        place, weight = self.parcel
        route = 1 + int(np.digitize(place, (-1 / 3, 1 / 3)))
        speed = 50 + 40 * weight * (-1) ** route
        reward = (action["route"] == route) * (1 + max(1 - abs(action["speed"][0] - speed) / 50, 0))
        self.steps += 1
        return self._next_parcel(), float(reward), self.steps == 10, False, {}

    def _next_parcel(self):
        self.parcel = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.parcel


class GearedPendulum(gymnasium.ActionWrapper):
    """Pendulum-v1, driven by a gear of backwards, neutral or forwards, and a throttle."""

    def __init__(self):
        super().__init__(gymnasium.make("Pendulum-v1"))
        self.action_space = spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Box(0, 2, (1,))])

    def action(self, action):
        return action[0] * action[1]
