"""A small plant with noise: a heated reactor, whose yield grows with its temperature.

    python -m muzero_tf.train --env=examples.reactor:Reactor --max_env_steps=5000

`docs/forecasts-and-limits.md` walks through it.
"""

import gymnasium
import numpy as np
from gymnasium import spaces

MINUTES = 60


class Reactor(gymnasium.Env):
    """The action is the heater's power. It warms a jacket, which warms the vessel.

    Cold feed flows through at a rate that wanders. The reward is the yield, less the power's cost.
    """

    observation_space = spaces.Dict(
        temperature=spaces.Box(0, 250, (1,)),  # Degrees.
        jacket=spaces.Box(0, 100, (1,)),  # The kilowatts that reach the vessel.
        feed=spaces.Box(0, 40, (1,)),  # Litres a minute.
    )
    action_space = spaces.Box(0, 100, (1,))

    def __init__(self, usual_feed=10.0):
        self.usual_feed = usual_feed

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.minute, self.jacket, self.feed = 0, 0.0, self.usual_feed
        self.temperature = self.np_random.uniform(30, 70)
        return self._observe(), {}

    def step(self, action):
        self.minute += 1
        self.jacket += 0.5 * (float(action[0]) - self.jacket)
        cooling = 0.01 * self.feed * (self.temperature - 20)
        self.temperature += 0.1 * self.jacket - cooling + self.np_random.normal(0, 0.5)
        self.feed += 0.2 * (self.usual_feed - self.feed) + self.np_random.normal(0, 0.6)
        reward = 0.1 * self.temperature - 0.03 * float(action[0])
        return self._observe(), reward, False, self.minute == MINUTES, {}

    def _observe(self):
        readings = dict(temperature=self.temperature, jacket=self.jacket, feed=self.feed)
        return {name: np.float32([value]) for name, value in readings.items()}
