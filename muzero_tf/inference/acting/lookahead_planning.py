"""`plan` of a saved lookahead agent, and its `act` and `plan` with the user's simulator."""

import dataclasses
import zlib
from types import SimpleNamespace
from typing import Any

import numpy as np

from muzero_tf import seeding
from muzero_tf.agents.lookahead.planner import Lines
from muzero_tf.agents.lookahead.policy import LookaheadPolicy
from muzero_tf.compat.tracing import Compiled
from muzero_tf.core.acting.history import recall, remember
from muzero_tf.core.acting.simulated_shield import guard
from muzero_tf.core.contract import Decision
from muzero_tf.envs import entries
from muzero_tf.envs.limits import Limits
from muzero_tf.envs.simulators.borrowing import Borrower
from muzero_tf.envs.simulators.choice import make_simulator
from muzero_tf.envs.spaces import Observation
from muzero_tf.inference.acting.foresight import Foresight
from muzero_tf.inference.acting.planning import Plan, PlannedStep

_DRAWS = 16  # Of the simulator's dice, for each action.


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
    """Takes each line's first action in copies of the simulator. The critic values what follows."""

    def __init__(self, policy: LookaheadPolicy, action_repeat: int) -> None:
        super().__init__(policy)
        self._borrower = Borrower(self._spec, action_repeat)
        self._simulator = make_simulator(self._spec)
        self._remember = Compiled(lambda *seen: remember(recall(*seen[:2]), seen[2]))

    def player(
        self,
        simulator: Any,
        observation: Observation,
        legal: np.ndarray,
        sample: bool,
        limits: Limits | None,
    ) -> Any:
        """What plays one move in that simulator. A drawn action is the policy's own."""

        def step(
            observation: Observation, legal: np.ndarray, memory: tuple, *_: Any, **__: Any
        ) -> Decision:
            action = self._tried(simulator, observation, legal, memory, limits)[0].action[None]
            return Decision(action, self._remember(observation, memory, action), {}, {})

        return self._policy.within(limits).sampler() if sample else SimpleNamespace(step=step)

    def plan(  # type: ignore[override]
        self,
        simulator: Any,
        observation: Observation,
        legal: np.ndarray,
        memory: tuple,
        limits: Limits | None,
    ) -> Plan:
        """Its line is the one step that was taken."""
        lines, reward, risk = self._tried(simulator, observation, legal, memory, limits)
        plan = self._as_plan(lines, [(lines.action, reward)], _DRAWS, observation, legal, memory)
        return dataclasses.replace(plan, risk=risk)

    def _tried(
        self,
        simulator: Any,
        observation: Observation,
        legal: np.ndarray,
        memory: tuple,
        limits: Limits | None,
    ) -> tuple[Lines, float, float]:
        """The lines with their new values, and the chosen move's mean reward and its risk."""
        environment = self._borrower.borrow(simulator, tuple(x[0] for x in observation), legal[0])
        lines = self.foresight.lines(observation, legal, memory)
        # The policy's own line stands in for an illegal one, so that the batch keeps its size.
        first = lines.first_actions[np.arange(len(lines.usable)) * lines.usable]
        actions, draws = np.repeat(first, _DRAWS, axis=0), np.tile(np.arange(_DRAWS), len(first))
        # The dice follow from the observation. One set for all might never show some event.
        seeds = np.full_like(draws, zlib.crc32(b"".join(x.tobytes() for x in observation)))
        with self._simulator.planning([environment]) as states:
            after = self._simulator.step(states * len(draws), actions, seeds, draws).time_steps
        rows = (tuple(x[0 * draws] for x in part) for part in (observation, memory))
        later = self._policy.value(
            after.observation, after.legal_actions, self._remember(*rows, actions)
        )
        returns = after.reward + self._policy.config.discount * np.where(after.terminated, 0, later)
        values, rewards = (x.reshape(-1, _DRAWS).mean(axis=1) for x in (returns, after.reward))
        best = values.argmax()
        found = lines._replace(action=first[best], value=float(values[best]), values=values)
        if not limits:
            return found, float(rewards[best]), 0.0
        with self._simulator.planning([environment]) as (state,):
            ranked = list(first[np.argsort(-values, kind="stable")])
            tried = guard(self._simulator, self._spec, state, legal[0], ranked, limits, seeds[0])
        if not np.array_equal(tried.action, found.action):
            value = self.foresight.q_of(observation, memory, tried.action)
            found = found._replace(action=tried.action, value=value)
        return found, tried.reward, tried.risk
