"""Small environments with the habits of real simulators."""

import os
import tempfile
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces


class Echo(gymnasium.Env):
    """Shows 50, 51 or 52, and pays 1 for the matching action, five times."""

    observation_space = spaces.Box(50, 52, (1,))
    action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.next_cue(), {}

    def step(self, action):
        self.steps += 1
        reward = float(action == self.cue)
        return self.next_cue(), reward, self.steps == 5, False, {}

    def next_cue(self):
        self.cue = self.draw()
        return self.show()

    def draw(self):
        return int(self.np_random.integers(3))

    def show(self):
        return np.float32([50 + self.cue])


class OneBench(Echo):
    """All copies keep their cue in one place."""

    bench: ClassVar[list[int]] = [0]
    cue = property(lambda self: self.bench[0], lambda self, cue: self.bench.__setitem__(0, cue))


class GlobalDice(Echo):
    """All copies draw from NumPy's global generator, which does no harm."""

    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        return super().reset()

    def draw(self):
        return np.random.randint(3)


class Seats(Echo):
    """Only so many copies may be open."""

    open = 0

    def __init__(self, seats=1, broken=False):
        if Seats.open == seats:
            raise RuntimeError("no seat is free")
        Seats.open += 1
        if broken:
            self.action_space = spaces.Text(1)

    def close(self):
        Seats.open -= 1


class Stamped(Echo):
    """Adds the cue to a large number."""

    def __init__(self, base, dtype):
        self.base, self.dtype = base, dtype
        self.observation_space = spaces.Dict(stamp=spaces.Box(0, 2**62, (1,), dtype))

    def show(self):
        return {"stamp": np.array([self.base + self.cue], self.dtype)}


class Valve(gymnasium.Env):
    """Pays minus the flow's distance from a demand of 15 to 25, which `flat` caps at 10."""

    observation_space = spaces.Box(15, 25, (1,))

    def __init__(self, low, high, flat=False, spread=5):
        self.action_space = spaces.Box(np.float32(low), np.float32(high), (1,))
        self.worst, self.spread = 10 if flat else np.inf, spread

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.next_demand(), {}

    def step(self, action):
        self.steps += 1
        reward = -min(abs(float(action[0]) - float(self.demand[0])), self.worst)
        return self.next_demand(), reward, False, self.steps == 4, {}

    def next_demand(self):
        self.demand = np.float32(20 + self.spread * self.np_random.uniform(-1, 1, 1))
        return self.demand


class Roaming(Echo):
    """Changes the working folder."""

    def __init__(self):
        os.chdir(tempfile.gettempdir())


class Keyed(Echo):
    """Its keys are a tuple and a NumPy integer."""

    observation_space = spaces.Dict(
        [((1, "a"), spaces.Discrete(3)), (np.int64(4), spaces.Discrete(1))]
    )

    def show(self):
        return {(1, "a"): self.cue, 4: 0}


class Talkative(Echo):
    """Prints, and reads its standard input, which must hold nothing."""

    def step(self, action):
        print("a line from the simulator")
        assert not os.read(0, 1)
        return super().step(action)


def normalised():
    inner = gymnasium.wrappers.NormalizeObservation(Echo())
    return gymnasium.wrappers.TimeLimit(gymnasium.wrappers.NormalizeReward(inner), 4)


def without_velocities():
    space = spaces.Box(-np.inf, np.inf, (2,))
    return gymnasium.wrappers.TransformObservation(
        gymnasium.make("CartPole-v1"), lambda x: x[::2], space
    )
