"""`plan`: one search of a saved MuZero agent, in the environment's own actions and units."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf import search, seeding
from muzero_tf.agents.muzero.policy import MuZeroPolicy
from muzero_tf.compat.tracing import Compiled
from muzero_tf.core.acting.history import recall
from muzero_tf.core.contract import Policy
from muzero_tf.envs.spaces import Observation
from muzero_tf.errors import UserError

LONGEST_LINE = 10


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
        observations: with a world model, the mean one after each step of the line. Else None.
        risk: the chance that the line breaks a limit. It is 0 if there are none.
    """

    action: Any
    value: float
    visit_counts: np.ndarray | None
    q_values: np.ndarray | None
    line: list[PlannedStep]
    observations: list[Any] | None = None
    risk: float = 0.0


class Planner:
    """Runs the policy's own compiled search, so that a plan agrees with `act`."""

    def __init__(self, policy: Policy) -> None:
        if not isinstance(policy, MuZeroPolicy):
            raise UserError(
                "plan needs --agent=lookahead or muzero. This agent has `act` and `value`."
            )
        self._policy, self._model = policy, policy.model
        self._root = Compiled(lambda *seen: self._model.initial_inference(recall(*seen)).state)
        self._compiled_q, self._compiled_step = Compiled(self._q_values), Compiled(self._step)

    def plan(
        self, observation: Observation, legal: np.ndarray, memory: tuple, limits: None
    ) -> Plan:
        """Takes a batch of one. Its model keeps no limits."""
        policy, state = self._policy, self._root(observation, memory)
        decision = policy.step(observation, legal, memory, seeding.greedy_seed(), explore=False)
        assert decision.analysis is not None
        visits, q = decision.analysis.visit_counts[0], decision.analysis.q_values[0].astype(float)
        line = self._line(state, decision.action)
        if policy.spec.action_vector:
            chosen = (decision.recorded["candidates"][0] == decision.action).all(axis=1).argmax()
            return Plan(line[0].action, float(q[chosen] + policy.value_offset), None, None, line)
        if (legal[0] & (visits == 0)).any():
            q = np.where(visits > 0, q, self._compiled_q(state))
        q = np.where(legal[0], q + policy.value_offset, -np.inf)
        return Plan(line[0].action, float(q[decision.action[0]]), visits, q, line)

    def _line(self, state: np.ndarray, action: np.ndarray) -> list[PlannedStep]:
        """That action, then the policy's choice after each likeliest code."""
        policy, line = self._policy, list[PlannedStep]()
        while len(line) < LONGEST_LINE:
            step, following = self._compiled_step(state, action)
            reward = float(step.reward[0]) + policy.config.reward_offset
            line.append(PlannedStep(policy.spec.decode_action(action[0]), reward))
            if abs(step.discount) < 0.5 * self._model.discount:  # The game has probably ended.
                break
            state, action = step.state, following
        return line

    def _q_values(self, state: tf.Tensor) -> tf.Tensor:
        """`[A]`, by one step of the model."""
        count = self._policy.spec.num_actions
        return self._model.action_value(tf.repeat(state, count, axis=0), tf.range(count))

    def _step(self, state: tf.Tensor, action: tf.Tensor) -> tuple[search.Step, tf.Tensor]:
        step = self._model.recurrent_inference(state, action)
        return step, self._policy.planner.mode(step.prior_logits)
