"""`act` and `plan` of a saved MuZero agent that is given the user's simulator."""

from typing import Any

import numpy as np

from muzero_tf import seeding
from muzero_tf.agents.muzero.policy import MuZeroPolicy
from muzero_tf.agents.muzero.variants.simulator import Network, SimulatorPlayer
from muzero_tf.core.acting.true_model import Seen
from muzero_tf.core.contract import Policy
from muzero_tf.envs.limits import Limits
from muzero_tf.envs.simulators.borrowing import Borrower
from muzero_tf.envs.spaces import Observation
from muzero_tf.errors import UserError
from muzero_tf.inference.acting.planning import LONGEST_LINE, Plan, PlannedStep


class SimulatorPlanner:
    """Each method takes the simulator, and a batch of one that shows the state it is in."""

    def __init__(self, policy: Policy, action_repeat: int = 1) -> None:
        if not isinstance(policy, MuZeroPolicy):
            raise UserError("simulator needs MuZero's search. This agent acts without one.")
        self._network, self._spec = Network(policy), policy.spec
        self._borrower = Borrower(self._spec, action_repeat)

    def player(
        self,
        simulator: Any,
        observation: Observation,
        legal: np.ndarray,
        sample: bool = False,
        limits: Limits | None = None,
        rows: int = 1,
    ) -> SimulatorPlayer:
        """What searches that simulator, in so many rows at once."""
        environment = self._borrower.borrow(simulator, tuple(x[0] for x in observation), legal[0])
        return SimulatorPlayer(self._network, [environment] * rows, sample, limits)

    def plan(
        self,
        simulator: Any,
        observation: Observation,
        legal: np.ndarray,
        memory: tuple,
        limits: Limits | None,
    ) -> Plan:
        """The line follows the tree's most visited edges and outcomes."""
        seen, player = (
            Seen(observation, legal, memory),
            self.player(simulator, observation, legal, limits=limits),
        )
        result: Any = player.step(*seen, seeding.greedy_seed(), explore=False).analysis
        chosen, visits, q = result.action[0], result.visit_counts[0], result.q_values[0]
        steps = player.search.forest.line(player.search.roots[0], chosen, LONGEST_LINE)
        line = [PlannedStep(self._spec.decode_action(x), float(reward)) for x, reward in steps]
        value, risk = float(q[chosen]), player.guarded.risk if player.guarded else 0.0
        if player.guarded and not np.array_equal(player.guarded.action, steps[0][0]):
            chosen, value = player.guarded.action, np.nan  # The tree's line is not that move's.
            line = [PlannedStep(self._spec.decode_action(chosen), player.guarded.reward)]
        if self._spec.action_vector:
            return Plan(line[0].action, value, None, None, line, risk=risk)
        q = np.where(seen.legal_actions[0], q, -np.inf)
        if len(unvisited := np.flatnonzero(seen.legal_actions[0] & (visits == 0))):
            q[unvisited] = self._one_step_values(simulator, seen, unvisited)
        return Plan(line[0].action, float(q[chosen]), visits, q, line, risk=risk)

    def _one_step_values(self, simulator: Any, seen: Seen, actions: np.ndarray) -> np.ndarray:
        """From a search of one simulation for each action, which allows no other."""
        only = actions[:, None] == np.arange(self._spec.num_actions)
        rows = seen.take(np.zeros_like(actions))._replace(legal_actions=only)
        player = self.player(simulator, seen.observation, seen.legal_actions, rows=len(actions))
        result: Any = player.step(
            *rows, seeding.greedy_seed(), explore=False, simulations=1
        ).analysis
        return result.q_values[only]
