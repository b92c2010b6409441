"""Environments whose values are known, and ones that misbehave."""

import gymnasium
import numpy as np
from gymnasium import spaces

FULLY_OBSERVED = {"render_modes": [], "fully_observed": True}


class ThreeEndings(gymnasium.Env):
    """Pays 1 a step. The observation says how the episode will end.

    0: by a time limit after 5 steps. 1: by termination after 1 step. 2: by both at once.
    """

    observation_space = spaces.Discrete(3)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.ending, self.steps = int(self.np_random.integers(3)), 0
        return self.ending, {}

    def step(self, action):
        self.steps += 1
        truncated = self.steps == 5 or self.ending == 2
        return self.ending, 1.0, self.ending != 0, truncated, {}


class MaskedCue(gymnasium.Env):
    """Shows a cue, hides it, and then pays for repeating it. Raises on an illegal action.

    Actions run from -1 to 2, and 1 and 2 are never legal together. At the start, one of those may
    be the only legal action. One array is reused.
    """

    metadata = FULLY_OBSERVED  # A player who remembers the cue knows all.
    observation_space = spaces.Dict(
        cue=spaces.Box(-1, 1, (1,)), rest=spaces.Tuple([spaces.Discrete(2, start=5)])
    )
    action_space = spaces.Discrete(4, start=-1)

    def __init__(self):
        self.shown = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.answer, self.steps = int(self.np_random.integers(-1, 1)), 0
        self.shown[:] = 2 * self.answer + 1
        return self.observe()

    def observe(self):
        self.mask = np.array([1, 1, 0, 0], np.int8)
        if self.steps == 0 and self.np_random.random() < 0.5:
            self.mask[:] = 0
        self.mask[self.np_random.integers(2, 4)] = 1
        return {"cue": self.shown, "rest": (5 + self.steps % 2,)}, {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action + 1], "illegal action"
        self.steps += 1
        self.shown[:] = 0
        observation, info = self.observe()
        done = self.steps == 2
        return observation, float(done and action == self.answer), done, False, info


class Drift(gymnasium.Env):
    """A noisy walk that never ends by itself. `fault(self)` may spoil a step."""

    metadata = FULLY_OBSERVED
    observation_space = spaces.Box(-np.inf, np.inf, (2,))
    action_space = spaces.Discrete(2)

    def __init__(self, fault=None, limit=12):
        self.fault, self.limit, self.lifetime = fault, limit, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.steps = self.np_random.normal(size=2), 0
        return self.position.astype(np.float32), {}

    def step(self, action):
        self.steps += 1
        self.lifetime += 1
        self.position += 0.2 * (action - 0.5) + 0.1 * self.np_random.normal(size=2)
        self.reward = -abs(self.position[0])
        if self.fault:
            self.fault(self)
        return self.position.astype(np.float32), self.reward, False, self.steps == self.limit, {}


class Aim(gymnasium.Env):
    """Shows one of two cues, and pays 1 less the distance from that cue's action, as a share."""

    metadata = FULLY_OBSERVED
    observation_space = spaces.Discrete(2)

    def __init__(self, kind):
        self.action_space, self.targets, self.width = {
            "box": (spaces.Box(-2, 6, (2,)), [[0, 4], [5, -1]], 8),
            "multi_discrete": (spaces.MultiDiscrete([3, 4], start=[-1, 2]), [[-1, 5], [1, 3]], 1),
            "multi_binary": (spaces.MultiBinary(3), [[1, 0, 1], [0, 1, 1]], 1),
        }[kind]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return self.cue, {}

    def step(self, action):
        assert action in self.action_space
        distance = np.abs(action - self.targets[self.cue]).mean() / self.width
        return self.cue, 1 - float(distance), True, False, {}


class Dispatch(gymnasium.Env):
    """Shows one of two cues, and pays 1 for its lane and up to 1 for its speed.

    With `masked`, lane 3 and gear 0 are never allowed.
    """

    observation_space = spaces.Discrete(2)

    def __init__(self, mixed=True, masked=False):
        self.mixed = mixed
        self.action_space = spaces.MultiDiscrete([3, 2], start=[1, 0])
        if mixed:
            lanes = spaces.Tuple([spaces.Discrete(3, start=1), spaces.Discrete(2)])
            self.action_space = spaces.Dict(a_speed=spaces.Box(0, 10, (1,)), choice=lanes)
        if masked:
            self.action_masks = lambda: [True, True, False, False, True]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return self.cue, {}

    def step(self, action):
        assert action in self.action_space
        lane, gear = action["choice"] if self.mixed else action
        assert not hasattr(self, "action_masks") or (lane != 3 and gear == 1), "illegal action"
        miss = abs(action["a_speed"][0] - (2, 7)[self.cue]) / 10 if self.mixed else 0
        return self.cue, float(lane == 1 + self.cue) + 1 - miss, True, False, {}


class Dice(gymnasium.Env):
    """Action 0 takes 0.25. Action 1 rolls one of three faces, and is worth 0.5 or, for two, -1/6.

    After face 1, action 0 pays 1 and action 1 costs 1, and after face 2 it is the other way round.
    For two, face 2 hands the move to the opponent. Face 3 ends the episode and costs 0.5.
    """

    metadata = FULLY_OBSERVED
    observation_space = spaces.Discrete(4)
    action_space = spaces.Discrete(2)

    def __init__(self, players=1):
        self.players = players

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.face = 0
        return 0, self._info()

    def step(self, action):
        if self.face:
            return self.face, 1.0 if action == self.face - 1 else -1.0, True, False, self._info()
        if action == 0:
            return 0, 0.25, True, False, self._info()
        self.face = int(self.np_random.integers(1, 4))
        return self.face, -0.5 * (self.face == 3), self.face == 3, False, self._info()

    def _info(self):
        return {"to_play": int(self.face == 2)} if self.players == 2 else {}
