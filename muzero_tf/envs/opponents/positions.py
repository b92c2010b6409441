"""Positions that an opponent can search: OpenSpiel's states, or copies of the user's game."""

import copy
import types
from typing import Any, Self

import numpy as np

from muzero_tf import seeding
from muzero_tf.envs.adapters.openspiel import OpenSpielEnv
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.simulators import copies
from muzero_tf.errors import EnvironmentCrash, UserError


class CopiedPosition:
    """A copy of a Gymnasium game, with those methods of `pyspiel.State` that searches call."""

    def __init__(self, environment: Environment) -> None:
        try:
            self.environment = copies.copy_of(environment)
        except (UserError, EnvironmentCrash) as error:
            cause = str(error).removesuffix(copies.REMEDY)
            raise UserError(
                f"mcts and minimax search copies of the environment. {cause.rstrip('. ')}. Unless "
                "it has a clone() that works, the opponents that remain are random and another run."
            ) from None
        self._first_players_return = 0.0

    def clone(self) -> Self:
        """An independent copy."""
        twin = copy.copy(self)
        twin.environment = copies.copy_of(self.environment)
        return twin

    def apply_action(self, action: int) -> None:
        """Makes a move."""
        if not self.environment.latest.legal_actions[action]:
            # A search is replaying a line, and dice from outside the copy have fallen otherwise.
            action = self.legal_actions()[0]
        sign = 1 - 2 * self.current_player()
        self._first_players_return += sign * self.environment.step(int(action)).reward

    def legal_actions(self, player: int | None = None) -> list[int]:
        """The moves of the player whose turn it is."""
        return np.flatnonzero(self.environment.latest.legal_actions).tolist()

    def current_player(self) -> int:
        """0 or 1."""
        return self.environment.latest.to_play

    def is_terminal(self) -> bool:
        """Whether the game has ended, by a time limit too."""
        return self.environment.latest.terminated or self.environment.latest.truncated

    def is_chance_node(self) -> bool:
        """Never: the environment rolls its own dice."""
        return False

    def returns(self) -> list[float]:
        """Each player's rewards since the first copy was made."""
        return [self._first_players_return, -self._first_players_return]

    def __str__(self) -> str:
        latest = self.environment.latest
        return b"".join(
            part.tobytes() for part in (*latest.observation, latest.legal_actions)
        ).hex()


def position_of(environment: Environment, rng: np.random.Generator) -> Any:
    """The current position. Searching it leaves the environment as it is."""
    game = environment.env.unwrapped
    if isinstance(game, OpenSpielEnv):
        return game.state.clone()
    position = CopiedPosition(environment)
    # With the original's generator, the opponent would foresee the dice.
    position.environment.env.unwrapped.np_random = np.random.default_rng(seeding.draw_seed(rng))
    return position


def stand_in_game(pyspiel: types.ModuleType, largest_return: float) -> Any:
    """What OpenSpiel's Python bot asks of the game of a `CopiedPosition`."""
    kind = types.SimpleNamespace(
        reward_model=pyspiel.GameType.RewardModel.TERMINAL,
        dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    )
    return types.SimpleNamespace(get_type=lambda: kind, max_utility=lambda: largest_return)
