"""Games of a user's own that a search cannot play."""

from typing import ClassVar

import gymnasium
import numpy as np
import pettingzoo
from gymnasium import spaces


class Bluff(gymnasium.Env):
    """Player 0 sees a coin and claims a side. Player 1 sees the claim, and must guess the coin."""

    observation_space = spaces.Discrete(4)  # The coin, or the claim.
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.coin, self.mover = int(self.np_random.integers(2)), 0
        return self.coin, {"to_play": 0}

    def step(self, action):
        self.mover += 1
        if self.mover == 1:
            return 2 + int(action), 0.0, False, False, {"to_play": 1}
        return 0, 1.0 if action == self.coin else -1.0, True, False, {"to_play": 0}

    def render(self):
        return f"The secret coin is {self.coin}."


class OpenCoin(Bluff):
    """The guesser sees the coin too."""

    def step(self, action):
        _, *rest = super().step(action)
        return 2 + self.coin, *rest


class Declared(OpenCoin):
    metadata: ClassVar = {"fully_observed": False}


class Prize(Bluff):
    """The winner gets 1, and the loser nothing."""

    def step(self, action):
        seen, reward, over, cut, info = super().step(action)
        pay = np.array([reward < 0, reward > 0], float)
        return seen, pay[1], over, cut, info | {"player_rewards": pay}


class Relay(gymnasium.Env):
    """Each of three players may pay 1 to give the others 1 each. The game does not say how many."""

    observation_space = spaces.Discrete(3)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.mover = 0
        return 0, {"to_play": 0}

    def step(self, action):
        pay = np.where(np.arange(3) == self.mover, -1.0, 1.0) * action
        own, self.mover = pay[self.mover], (self.mover + 1) % 3
        info = {"to_play": self.mover, "player_rewards": pay}
        return self.mover, own, self.mover == 0, False, info


class FromOne(Relay):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0], {"to_play": 1}

    def step(self, action):
        *outcome, _ = super().step(action)
        return *outcome, {"to_play": self.mover + 1}


class Chorus(pettingzoo.ParallelEnv):
    """All are paid for each singer who holds the note. The last one leaves after the first bar."""

    metadata: ClassVar = {"name": "chorus"}
    possible_agents: ClassVar = ["alto", "tenor", "bass"]
    render_mode, notes = None, spaces.Discrete(3)

    def observation_space(self, agent):
        return self.notes

    def action_space(self, agent):
        return self.notes

    def reset(self, seed=None, options=None):
        self.agents, self.bars = list(self.possible_agents), 0
        self.rng = np.random.default_rng(seed)
        self.note = int(self.rng.integers(3))
        return dict.fromkeys(self.agents, self.note), {x: {} for x in self.agents}

    def step(self, actions):
        singers, pay = self.agents, sum(actions[x] == self.note for x in self.agents)
        self.note, self.bars = int(self.rng.integers(3)), self.bars + 1
        done = {x: x == "bass" or self.bars == 3 for x in singers}
        self.agents = [x for x in singers if not done[x]]
        seen, paid, late = (dict.fromkeys(singers, x) for x in (self.note, float(pay), False))
        return seen, paid, done, late, {x: {} for x in singers}
