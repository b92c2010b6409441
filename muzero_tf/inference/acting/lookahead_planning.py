"""`plan` of a saved lookahead agent, and its `act` and `plan` with the user's simulator."""

import dataclasses
from typing import Any

import numpy as np

from muzero_tf import seeding
from muzero_tf.agents.lookahead.planner import Lines
from muzero_tf.agents.lookahead.policy import LookaheadPolicy
from muzero_tf.core.acting.true_model import Seen
from muzero_tf.core.contract import Player
from muzero_tf.envs import entries
from muzero_tf.envs.limits import Limits
from muzero_tf.envs.simulators.borrowing import Borrower
from muzero_tf.envs.spaces import Observation
from muzero_tf.inference.acting.foresight import Foresight
from muzero_tf.inference.acting.planning import Plan, PlannedStep


class LookaheadPlanner:
    """Each method takes a batch of one."""

    def __init__(self, policy: LookaheadPolicy) -> None:
        self._policy, self._spec, self.foresight = policy, policy.spec, Foresight(policy)

    def plan(
        self, observation: Observation, legal: np.ndarray, memory: tuple, limits: Limits | None
    ) -> Plan:
        """The planner's lines, and what the model expects of the chosen move."""
        seen, policy, way = (observation, legal, memory), self._policy, None
        lines = self.foresight.lines(*seen)
        if limits:
            action = (
                policy.within(limits).step(*seen, seeding.greedy_seed(), explore=False).action[0]
            )
            if not np.array_equal(action, lines.action):
                lines = lines._replace(
                    action=action, value=self.foresight.q_of(observation, memory, action)
                )
            way = self.foresight.safest_way(observation, memory, action, limits)
        line = self.foresight.line(observation, memory, lines.action, way)
        draws = policy.planner.rollouts.draws if policy.plans else 0
        plan = self._as_plan(lines, [step[:2] for step in line], draws, *seen)
        if not policy.config.members:
            return plan
        observations = [entries.structured(self._spec.own_leaves, x.observation) for x in line]
        return dataclasses.replace(plan, observations=observations, risk=way.risk if way else 0.0)

    def _as_plan(
        self,
        lines: Lines,
        steps: list,
        draws: int,
        observation: Observation,
        legal: np.ndarray,
        memory: tuple,
    ) -> Plan:
        line = [PlannedStep(self._spec.decode_action(action), reward) for action, reward in steps]
        if self._spec.action_vector:
            return Plan(line[0].action, lines.value, None, None, line)
        q, visits = (
            self.foresight.q_values(observation, memory),
            np.zeros(legal.shape[1], np.int32),
        )
        tried = lines.first_actions[lines.usable]
        q[tried], visits[tried] = lines.values[lines.usable], draws
        q[~legal[0]] = -np.inf
        return Plan(line[0].action, float(q[lines.action]), visits, q, line)


class LookaheadSimulatorPlanner(LookaheadPlanner):
    """Plans through copies of the user's simulator."""

    def __init__(self, policy: LookaheadPolicy, action_repeat: int) -> None:
        super().__init__(policy)
        self._borrower = Borrower(self._spec, action_repeat)

    def player(
        self,
        simulator: Any,
        observation: Observation,
        legal: np.ndarray,
        sample: bool,
        limits: Limits | None,
    ) -> Player:
        """What plays one move in that simulator. A drawn action is the policy's own."""
        if sample:
            return self._policy.within(limits).sampler()
        environment = self._borrower.borrow(simulator, tuple(x[0] for x in observation), legal[0])
        return self._policy.through_copies([environment], limits)

    def plan(  # type: ignore[override]
        self,
        simulator: Any,
        observation: Observation,
        legal: np.ndarray,
        memory: tuple,
        limits: Limits | None,
    ) -> Plan:
        """Its line is the first step."""
        environment = self._borrower.borrow(simulator, tuple(x[0] for x in observation), legal[0])
        seen, planner = Seen(observation, legal, memory), self._policy.simulated_planner
        horizon = self._policy.simulated_horizon
        ((lines, reward, risk),) = planner.plan([environment], seen, horizon, limits)
        plan = self._as_plan(lines, [(lines.action, reward)], planner.draws(horizon), *seen)
        return dataclasses.replace(plan, risk=risk)
