"""Positions that an opponent can search: OpenSpiel's states, or copies of the user's game."""

import collections
import contextlib
import copy
import dataclasses
import types
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from muzero_tf import seeding
from muzero_tf.envs.adapters import openspiel
from muzero_tf.envs.environment import Environment, TimeStep
from muzero_tf.envs.simulators.copies import Copies, Copy

# No rule need end a game, so a line of play is cut, as a draw, when it is this long or has come
# round to one position this often.
_LONGEST_LINE, _MOST_REPETITIONS = 1000, 20


@dataclasses.dataclass
class Search:
    """What all positions of one search share: its luck, and whether any line has paid or ended."""

    rng: np.random.Generator
    has_result: bool = False


class CopiedPosition:
    """A copy of a Gymnasium game, with those methods of `pyspiel.State` that searches call."""

    def __init__(self, state: Copy, search: Search) -> None:
        self._state, self.search = state, search
        self._first_players_return = 0.0
        self._visits = collections.Counter[bytes]()
        self._moves, self._is_cut = 0, False

    def clone(self) -> Self:
        """An independent copy, with its hidden parts drawn anew."""
        twin = copy.copy(self)
        twin._state = Copies().copy(self._state, seeding.draw_seed(self.search.rng))
        twin._visits = self._visits.copy()
        return twin

    def apply_action(self, action: int) -> None:
        """Makes a move."""
        if self._latest.done:
            return  # A search is replaying a line, and the dice have fallen otherwise this time.
        if not self._latest.legal_actions[action]:
            action = self.legal_actions()[0]
        sign = 1 - 2 * self.current_player()
        after = Copies().advance(self._state, int(action), seeding.draw_seed(self.search.rng))
        self._first_players_return += sign * after.reward
        self.search.has_result |= bool(after.reward) or self._latest.done
        self._moves += 1
        self._visits[key := after.key()] += 1
        self._is_cut = self._moves >= _LONGEST_LINE or self._visits[key] >= _MOST_REPETITIONS

    def legal_actions(self, player: int | None = None) -> list[int]:
        """The moves of the player whose turn it is."""
        return np.flatnonzero(self._latest.legal_actions).tolist()

    def current_player(self) -> int:
        """0 or 1."""
        return self._latest.to_play

    def is_terminal(self) -> bool:
        """Whether the game has ended, by a time limit too, or the line has been cut."""
        return self._latest.done or self._is_cut

    def is_chance_node(self) -> bool:
        """Never: the environment rolls its own dice."""
        return False

    def returns(self) -> list[float]:
        """Each player's rewards since the first copy was made."""
        return [self._first_players_return, -self._first_players_return]

    def __str__(self) -> str:
        return self._latest.key().hex()

    @property
    def _latest(self) -> TimeStep:
        return self._state.environment.latest


@contextlib.contextmanager
def position_of(environment: Environment, rng: np.random.Generator) -> Iterator[Any]:
    """The current position. Searching it leaves the environment and its generators as they are."""
    if isinstance(game := environment.env.unwrapped, openspiel.OpenSpielEnv):
        openspiel.require_fair_states(game.game)
        yield game.state.clone()
    else:
        with Copies().planning([environment]) as (root,):
            yield CopiedPosition(root, Search(rng))


def stand_in_game(pyspiel: types.ModuleType, largest_return: float) -> Any:
    """What OpenSpiel's Python bot asks of the game of a `CopiedPosition`."""
    kind = types.SimpleNamespace(
        reward_model=pyspiel.GameType.RewardModel.TERMINAL,
        dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    )
    return types.SimpleNamespace(get_type=lambda: kind, max_utility=lambda: largest_return)
