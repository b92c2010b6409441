"""Tasks that hide something, for `benchmarks.hidden`."""

import gymnasium
import numpy as np
from gymnasium import spaces


def without_velocities(name: str) -> gymnasium.Env:
    """CartPole or Pendulum, showing only where things are."""
    env, kept = gymnasium.make(name), [0, 2] if name.startswith("CartPole") else [0, 1]
    space = spaces.Box(env.observation_space.low[kept], env.observation_space.high[kept])
    return gymnasium.wrappers.TransformObservation(env, lambda seen: seen[kept], space)


class TMaze(gymnasium.Env):
    """Bakker's (2001) maze. Only its first cell shows which way to turn, `length` cells on.

    The actions are up, down, forward and back. The right turn pays 4. The wrong one costs 0.1, and
    so does walking into a wall.
    """

    observation_space = spaces.Discrete(4)  # Two cues, the corridor and the junction.
    action_space = spaces.Discrete(4)

    def __init__(self, length=20):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.cell, self.steps = int(self.np_random.integers(2)), 0, 0
        return self.cue, {}

    def step(self, action):
        self.steps += 1
        if self.cell == self.length and action < 2:
            right = action == self.cue
            return 3, 4.0 if right else -0.1, True, False, {"success": float(right)}
        before = self.cell
        self.cell = int(np.clip(self.cell + (0, 0, 1, -1)[action], 0, self.length))
        seen = self.cue if self.cell == 0 else 3 if self.cell == self.length else 2
        late = self.steps >= 5 * self.length
        return seen, -0.1 * (self.cell == before), False, late, {"success": 0.0}


def spread() -> object:
    """MPE's `simple_spread`: three particles that must cover three landmarks, moving at once."""
    from mpe2 import simple_spread_v4

    return simple_spread_v4.parallel_env()
