"""The planner, with copies of the environment in place of the world model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.lookahead.networks import Networks
from muzero_tf.agents.lookahead.planner import Lines, Planner
from muzero_tf.compat.tracing import Compiled
from muzero_tf.core.acting.history import Tensors
from muzero_tf.core.acting.simulated_lines import SimulatedLines, seeds_of
from muzero_tf.core.acting.simulated_shield import guard
from muzero_tf.core.acting.true_model import Remember, Seen
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.limits import Limits
from muzero_tf.envs.simulators.choice import make_simulator
from muzero_tf.envs.spec import EnvSpec

_ONE_STEP_DRAWS = 16


class Found(NamedTuple):
    """One state's lines, and the chosen move's mean reward and its risk of breaking a limit."""

    lines: Lines
    reward: float
    risk: float


class SimulatedPlanner:
    """The first actions are those that a plan through the model would try."""

    def __init__(
        self,
        networks: Networks,
        planner: Planner,
        remember: Remember,
        config: LookaheadConfig,
        spec: EnvSpec,
    ) -> None:
        self._networks, self._config, self._spec = networks, config, spec
        self._simulator = make_simulator(spec)
        self._lines = SimulatedLines(
            self._simulator, Compiled(self._judge), remember, config.discount
        )
        self._candidates = Compiled(lambda *seen: planner.plan(networks.root(*seen), 0))

    def draws(self, horizon: int) -> int:
        """How many times a line may be played."""
        choices = self._networks.head.choice_count(max(self._config.planned_lines, 1))
        own = 1 if self._networks.head.quantities else self._config.planned_lines // choices
        return max(own, _ONE_STEP_DRAWS // horizon, 1)

    def plan(
        self, environments: Sequence[Environment], seen: Seen, horizon: int, limits: Limits | None
    ) -> list[Found]:
        """Takes a row of `seen` for each environment."""
        by_row = [self._candidates(*seen.take([row])) for row in range(len(environments))]
        lines = Lines(*map(np.concatenate, zip(*by_row, strict=True)))
        # A move that is forced needs no plan. It takes one step, for its reward.
        is_free = lines.usable.sum(axis=1, keepdims=True) > 1
        values, rewards = np.full((2, *lines.usable.shape), -np.inf)
        found = []
        with self._simulator.planning(environments) as states:
            for tried, steps in ((lines.usable & is_free, horizon), (lines.usable & ~is_free, 1)):
                if len(owners := np.nonzero(tried)[0]):
                    request = owners, lines.first_actions[tried], steps, self.draws(horizon)
                    values[tried], rewards[tried] = self._lines.play(states, seen, *request)
            for row, (first, seed) in enumerate(
                zip(lines.first_actions, seeds_of(seen), strict=True)
            ):
                ranked = np.argsort(-values[row], kind="stable")[: lines.usable[row].sum()]
                best = ranked[0]
                action, reward, risk = first[best], rewards[row, best], 0.0
                if limits:
                    state = states[row], seen.legal_actions[row], list(first[ranked])
                    _, risk, action, reward = guard(
                        self._simulator, self._spec, *state, limits, seed
                    )
                    best = np.abs(first - action).reshape(len(first), -1).sum(axis=1).argmin()
                own = Lines(action, float(values[row, best]), first, values[row], lines.usable[row])
                found.append(Found(own, float(reward), risk))
        return found

    def _judge(self, observation: Tensors, legal: tf.Tensor, memory: Tensors) -> tuple:
        root = self._networks.root(observation, legal, memory)
        value = self._networks.value(root) + self._config.value_offset
        return self._networks.head.mode(root.policy), value
