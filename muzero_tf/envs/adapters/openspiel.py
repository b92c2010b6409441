"""OpenSpiel games as Gymnasium environments. `pyspiel` is imported only to load one."""

import contextlib
import difflib
import functools
import logging
import os
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np

from muzero_tf.errors import UserError

PREFIX = "openspiel/"

_log = logging.getLogger(__name__)


class OpenSpielEnv(gymnasium.Env):
    """A game in which every step is a player's move. Chance moves are sampled in between.

    Attributes:
        game: the `pyspiel.Game`.
        state: the current `pyspiel.State`.
    """

    metadata = {"render_modes": ["ansi"]}  # noqa: RUF012  Gymnasium's base class declares it so.
    render_mode = "ansi"

    def __init__(self, game: str) -> None:
        """`game` is a name, with any parameters: `connect_four(rows=5,columns=6)`."""
        self.game = load_game(game)
        shape = tuple(self.game.observation_tensor_shape())
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, shape)
        self.action_space = gymnasium.spaces.Discrete(self.game.num_distinct_actions())
        self._two_player = self.game.num_players() == 2

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Starts a game."""
        super().reset(seed=seed)
        self.state = self.game.new_initial_state()
        return self._next_turn(mover=0)

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Makes a move. Its reward is the mover's, up to the next player's turn."""
        mover = self.state.current_player()
        before = self.state.player_return(mover)
        self.state.apply_action(action)
        observation, info = self._next_turn(mover)
        reward = self.state.player_return(mover) - before
        return observation, reward, self.state.is_terminal(), False, info

    def render(self) -> Any:
        """The board as text."""
        return str(self.state)

    def _next_turn(self, mover: int) -> tuple[np.ndarray, dict[str, Any]]:
        state = self.state
        while state.is_chance_node():
            outcomes, odds = zip(*state.chance_outcomes(), strict=True)
            state.apply_action(self.np_random.choice(outcomes, p=np.divide(odds, sum(odds))))
        player = mover if state.is_terminal() else state.current_player()
        observation, mask = view(state, player)
        return observation, {"action_mask": mask} | (
            {"to_play": player} if self._two_player else {}
        )


def view(state: Any, player: int) -> tuple[np.ndarray, np.ndarray]:
    """A state's observation tensor and mask of legal actions."""
    game = state.get_game()
    tensor = np.array(state.observation_tensor(player), np.float32)
    mask = np.zeros(game.num_distinct_actions(), bool)
    mask[state.legal_actions()] = True
    return tensor.reshape(game.observation_tensor_shape()), mask


def describe(game: Any) -> str:
    """A game's name, with those parameters that differ from its defaults."""
    kind, given = game.get_type(), game.get_parameters()
    defaults = kind.parameter_specification
    changed = [f"{k}={v}" for k, v in sorted(given.items()) if v != defaults.get(k)]
    return f"{kind.short_name}({','.join(changed)})" if changed else kind.short_name


def is_deterministic(description: str) -> bool:
    """Whether a game declares that it has no chance moves."""
    kind = load_game(description).get_type()
    return kind.chance_mode == kind.ChanceMode.DETERMINISTIC


def require_fair_states(game: Any) -> None:
    """Refuses a game whose states, by its own account, hold more than a player can see."""
    kind = game.get_type()
    for refused, secret in [
        (kind.information != kind.Information.PERFECT_INFORMATION, "hidden information"),
        (kind.chance_mode == kind.ChanceMode.SAMPLED_STOCHASTIC, "its dice"),
    ]:
        if refused:
            raise UserError(
                f"OpenSpiel's {describe(game)} keeps {secret} inside its states, which a search "
                "through copies would see. Use --model=learned."
            )


@functools.cache
def pass_on_warning(description: str) -> None:
    """Logs, once, what OpenSpiel prints at each load of a game that has known issues."""
    reading, writing = os.pipe()
    with open(reading, errors="replace") as printed:
        with _native_stderr_to(writing):
            import_pyspiel(description).load_game(description)
        if warning := printed.read().strip():
            _log.warning("OpenSpiel says: %s", warning.removeprefix("Warning! "))


def player_to_move(state: Any, game: str) -> int:
    """Whose turn it is in a state that a user has passed, which must be one of `game`."""
    if not hasattr(state, "get_game") or describe(state.get_game()) != game:
        raise UserError(f"This agent plays OpenSpiel's {game}. Pass a pyspiel.State of that game.")
    if state.is_terminal():
        raise UserError("The game is over, so nobody is to move.")
    if state.is_chance_node():
        raise UserError("It is chance's turn. Apply one of state.chance_outcomes() first.")
    return state.current_player()


def import_pyspiel(needed_for: str) -> ModuleType:
    """Imports OpenSpiel, or names the extra that brings it."""
    try:
        import pyspiel
    except ImportError:
        raise UserError(
            f'{needed_for} needs OpenSpiel. Install the `games` extra: pip install ".[games]"'
        ) from None
    return pyspiel


def load_game(description: str) -> Any:
    """Loads a game that self-play can learn, or says why it cannot."""
    name = PREFIX + description
    pyspiel = import_pyspiel(name)
    short_name = description.partition("(")[0].strip()
    if short_name not in (known := pyspiel.registered_names()):
        nearest = difflib.get_close_matches(short_name.lower(), known, 3, 0.5)
        advice = f" The nearest are: {', '.join(nearest)}." if nearest else ""
        raise UserError(f"OpenSpiel has no game {short_name!r}.{advice}")
    try:
        with _native_stderr_to():
            game = pyspiel.load_game("".join(description.split()))
    except (pyspiel.SpielError, IndexError, ValueError) as error:
        raise UserError(f"{name} cannot be loaded: {error}") from None

    kind, players = game.get_type(), game.num_players()
    for refused, reason in [
        (kind.dynamics != kind.Dynamics.SEQUENTIAL, "its players do not take turns"),
        (players > 2, f"it has {players} players"),
        (players == 2 and kind.utility != kind.Utility.ZERO_SUM, "it is not zero-sum"),
        (
            players == 2 and kind.information != kind.Information.PERFECT_INFORMATION,
            "its players have hidden information",
        ),
        (not _has_observation_tensor(game), "it has no observation tensor"),
    ]:
        if refused:
            raise UserError(
                f"{name} is not supported, because {reason}. Self-play takes single-player games, "
                "and turn-based, zero-sum games of perfect information for two."
            )
    return game


def _has_observation_tensor(game: Any) -> bool:
    try:
        with _native_stderr_to():  # Some games claim one, and raise.
            return (
                game.get_type().provides_observation_tensor and game.observation_tensor_size() > 0
            )
    except RuntimeError:
        return False


@contextlib.contextmanager
def _native_stderr_to(target: str | int = os.devnull) -> Iterator[None]:
    """OpenSpiel prints each error before it raises it, and warns at every load of some games."""
    with open(target, "wb") as file:
        saved = os.dup(2)
        try:
            os.dup2(file.fileno(), 2)
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
