"""`plan`: one search of a saved MuZero agent, in the environment's own actions and units."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from muzero_tf import seeding
from muzero_tf.agents.muzero.diagnostics.lookahead import Lookahead
from muzero_tf.agents.muzero.policy import MuZeroPolicy
from muzero_tf.core.contract import Policy
from muzero_tf.envs.spaces import Observation
from muzero_tf.errors import UserError


class PlannedStep(NamedTuple):
    """A member of the action space, and the reward predicted for whoever takes it."""

    action: Any
    reward: float


@dataclasses.dataclass(frozen=True)
class Plan:
    """Values are discounted returns, to the player about to move.

    Attributes:
        action: what `act` would return.
        value: that action's Q.
        visit_counts: `[A]` simulations that began with each action. None unless they are Discrete.
        q_values: `[A]` likewise. An action with no visit has the model's estimate, and an illegal
            one -inf.
        line: `action`, and then the likeliest steps up to the predicted end, 10 at most.
    """

    action: Any
    value: float
    visit_counts: np.ndarray | None
    q_values: np.ndarray | None
    line: list[PlannedStep]


class Planner:
    """Runs the policy's own compiled search, so that a plan agrees with `act`."""

    def __init__(self, policy: Policy) -> None:
        if not isinstance(policy, MuZeroPolicy):
            raise UserError(
                "plan needs --agent=lookahead or muzero. This agent has `act` and `value`."
            )
        self._policy, self._lookahead = policy, Lookahead(policy.algorithm, policy.model)

    def plan(self, observation: Observation, legal: np.ndarray, memory: tuple) -> Plan:
        """Takes a batch of one."""
        policy, lookahead = self._policy, self._lookahead
        config, spec = policy.algorithm.config, policy.algorithm.spec
        decision = policy.step(observation, legal, memory, seeding.greedy_seed(), explore=False)
        assert decision.analysis is not None
        visits, q = decision.analysis.visit_counts[0], decision.analysis.q_values[0].astype(float)
        state = lookahead.root(observation, memory)
        line = [
            PlannedStep(spec.decode_action(action), reward + config.reward_offset)
            for action, reward in lookahead.line(state, decision.action)
        ]
        if spec.action_vector:
            chosen = (decision.extras["candidates"][0] == decision.action).all(axis=1).argmax()
            return Plan(line[0].action, float(q[chosen] + policy.value_offset), None, None, line)
        if (legal[0] & (visits == 0)).any():
            q = np.where(visits > 0, q, lookahead.action_values(observation, memory))
        q = np.where(legal[0], q + policy.value_offset, -np.inf)
        return Plan(line[0].action, float(q[decision.action[0]]), visits, q, line)
