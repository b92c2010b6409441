"""`plan` of a saved lookahead agent, and its `act` and `plan` with the user's simulator."""

import zlib
from typing import Any

import numpy as np

from muzero_tf.agents.lookahead.planner import Lines
from muzero_tf.agents.lookahead.policy import LookaheadPolicy
from muzero_tf.compat.tracing import Compiled
from muzero_tf.core.acting.history import recall, remember
from muzero_tf.core.contract import Decision
from muzero_tf.envs.simulators.borrowing import Borrower
from muzero_tf.envs.simulators.choice import make_simulator
from muzero_tf.envs.spaces import Observation
from muzero_tf.inference.acting.foresight import Foresight
from muzero_tf.inference.acting.planning import Plan, PlannedStep

_DRAWS = 16  # Of the simulator's dice, for each action.


class LookaheadPlanner:
    """Each method takes a batch of one."""

    def __init__(self, policy: LookaheadPolicy) -> None:
        self._policy, self._spec, self._foresight = policy, policy.spec, Foresight(policy)

    def plan(self, observation: Observation, legal: np.ndarray, memory: tuple) -> Plan:
        """The planner's lines, and what the model expects of the chosen move."""
        lines = self._foresight.lines(observation, legal, memory)
        steps = self._foresight.line(observation, memory, lines.action)
        draws = self._policy.planner.rollouts.draws if self._policy.plans else 0
        return self._as_plan(lines, steps, draws, observation, legal, memory)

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
            self._foresight.q_values(observation, memory),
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
        self, simulator: Any, observation: Observation, legal: np.ndarray, sample: bool = False
    ) -> Any:
        """What plays one move in that simulator. A drawn action is the policy's own."""
        return self._policy.sampler() if sample else _SimulatorPlayer(self, simulator)

    def plan(  # type: ignore[override]
        self, simulator: Any, observation: Observation, legal: np.ndarray, memory: tuple
    ) -> Plan:
        """Its line is the one step that was taken."""
        lines, reward = self._tried(simulator, observation, legal, memory)
        return self._as_plan(lines, [(lines.action, reward)], _DRAWS, observation, legal, memory)

    def decide(
        self, simulator: Any, observation: Observation, legal: np.ndarray, memory: tuple
    ) -> Decision:
        """The move of `plan`."""
        action = self._tried(simulator, observation, legal, memory)[0].action[None]
        return Decision(action, self._remember(observation, memory, action), {}, {})

    def _tried(
        self, simulator: Any, observation: Observation, legal: np.ndarray, memory: tuple
    ) -> tuple[Lines, float]:
        """The lines with their new values, and the chosen one's mean reward."""
        environment = self._borrower.borrow(simulator, tuple(x[0] for x in observation), legal[0])
        lines = self._foresight.lines(observation, legal, memory)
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
        return found, float(rewards[best])


class _SimulatorPlayer:
    def __init__(self, planner: LookaheadSimulatorPlanner, simulator: Any) -> None:
        self._planner, self._simulator = planner, simulator

    def step(
        self, observation: Observation, legal_actions: np.ndarray, memory: tuple, *_: Any, **__: Any
    ) -> Decision:
        return self._planner.decide(self._simulator, observation, legal_actions, memory)
