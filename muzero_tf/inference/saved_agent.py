"""What `muzero_tf.load` returns for an agent that plays an environment."""

import functools
import logging
from typing import TYPE_CHECKING, Any

import numpy as np

from muzero_tf import seeding
from muzero_tf.envs.adapters import openspiel
from muzero_tf.envs.environment import mask_in
from muzero_tf.envs.spaces import Observation
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError

if TYPE_CHECKING:  # They import TensorFlow.
    from muzero_tf.core.contract import Player, Policy
    from muzero_tf.inference.planning import Plan, Planner
    from muzero_tf.inference.simulator_planning import SimulatorPlanner

_PASS_SIMULATOR = "This agent searches the environment itself, so pass that as simulator=env."

_log = logging.getLogger(__name__)


class SavedAgent:
    """Acts on one observation at a time, greedily.

    For an OpenSpiel run, the observation is the `pyspiel.State`, which also holds the mask. For
    one with `--model=simulator` it is the simulator too.
    """

    def __init__(self, policy: "Policy", spec: EnvSpec) -> None:
        self._policy, self._spec = policy, spec
        self._seed = seeding.greedy_seed()
        self._has_warned = False
        self.reset()

    def reset(self) -> None:
        """Forgets past observations. Call it at the start of each episode."""
        self._memory = self._policy.initial_memory(1)

    def act(self, observation: Any, legal_actions: Any = None, *, simulator: Any = None) -> Any:
        """Returns a member of the action space.

        Args:
            observation: as the environment gives it.
            legal_actions: a 0/1 mask indexed by `action - start`. An agent that was trained with
                masks needs it, unless the observation holds it.
            simulator: the environment, in the state that gave the observation. MuZero then
                searches copies of it, in place of any model that it has learned.
        """
        encoded, legal = self._read_to_act(observation, legal_actions)
        player: Player = self._policy
        if (simulator := self._simulator(observation, simulator)) is not None:
            player = self._simulator_planner.player(simulator, encoded, legal)
        elif self._policy.needs_simulator and not self._has_warned:
            self._has_warned = True
            _log.warning("%s Without it, the policy moves alone, and plays worse.", _PASS_SIMULATOR)
        decision = player.step(encoded, legal, self._memory, self._seed, explore=False)
        self._memory = decision.memory
        return self._spec.decode_action(decision.action[0])

    def plan(self, observation: Any, legal_actions: Any = None, *, simulator: Any = None) -> "Plan":
        """MuZero's search: the action of `act`, what each action is worth, and the line ahead.

        For an agent that remembers, call it before `act` on the same observation.
        """
        seen = *self._read_to_act(observation, legal_actions), self._memory
        if (simulator := self._simulator(observation, simulator)) is not None:
            return self._simulator_planner.plan(simulator, *seen)
        if self._policy.needs_simulator:
            raise UserError(_PASS_SIMULATOR)
        return self._planner.plan(*seen)

    def value(self, observation: Any, legal_actions: Any = None) -> float:
        """The expected discounted return of the player about to move, in reward units.

        For an agent that remembers, call it before `act` on the same observation. Only DQN, whose
        value is that of its best action, reads `legal_actions`.
        """
        encoded, mask = self._read(observation, legal_actions)
        # The mask that comes with an episode's last observation may allow nothing.
        legal = self._legal(mask if np.any(mask) else None)
        return float(self._policy.value(encoded, legal, self._memory)[0])

    @functools.cached_property
    def _planner(self) -> "Planner":
        from muzero_tf.inference.planning import Planner  # It imports TensorFlow.

        return Planner(self._policy)

    @functools.cached_property
    def _simulator_planner(self) -> "SimulatorPlanner":
        from muzero_tf.inference.simulator_planning import SimulatorPlanner

        return SimulatorPlanner(self._policy)

    def _simulator(self, observation: Any, given: Any) -> Any:
        is_own = self._spec.game and self._policy.needs_simulator
        return observation if given is None and is_own else given

    def _read_to_act(self, observation: Any, legal_actions: Any) -> tuple[Observation, np.ndarray]:
        encoded, mask = self._read(observation, legal_actions)
        if mask is None and self._spec.masked:
            raise UserError("This agent was trained with action masks. Pass legal_actions.")
        return encoded, self._legal(mask)

    def _legal(self, mask: Any) -> np.ndarray:
        if mask is not None and self._spec.action_vector:
            raise UserError("legal_actions needs a Discrete action space.")
        legal = self._spec.encode_mask(np.ones(self._spec.num_actions) if mask is None else mask)
        return legal[None]

    def _read(self, observation: Any, legal_actions: Any) -> tuple[Observation, Any]:
        """A batch of one, and the mask that was given or came with the observation, if any."""
        mask, to_play = mask_in(observation), 0
        if self._spec.game:
            to_play = openspiel.player_to_move(observation, self._spec.game)
            observation, mask = openspiel.view(observation, to_play)
        encoded = tuple(leaf[None] for leaf in self._spec.encode(observation, to_play))
        return encoded, mask if legal_actions is None else legal_actions
