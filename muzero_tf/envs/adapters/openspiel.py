"""OpenSpiel games as Gymnasium environments. `pyspiel` is imported only to load one."""

import bisect
import contextlib
import difflib
import functools
import itertools
import logging
import operator
import os
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np

from muzero_tf.errors import UserError

PREFIX = "openspiel/"
_IN_TURNS = "turn_based_simultaneous_game"

_log = logging.getLogger(__name__)


class OpenSpielEnv(gymnasium.Env):
    """A game in which every step is a player's move. Chance moves are sampled in between.

    Attributes:
        game: the `pyspiel.Game`. Simultaneous moves are made in turn, each unseen by the others.
        state: the current `pyspiel.State`.
    """

    metadata = {"render_modes": ["ansi"]}  # noqa: RUF012  Gymnasium's base class declares it so.
    render_mode = "ansi"

    def __init__(self, game: str) -> None:
        """`game` is a name, with any parameters: `connect_four(rows=5,columns=6)`."""
        self.game = load_game(game)
        self._method, shape = _tensor_of(self.game)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, shape)
        self._actions: int = self.game.num_distinct_actions()
        self.action_space = gymnasium.spaces.Discrete(self._actions)
        self._players = self.game.num_players()
        self.metadata = {**self.metadata, "players": self._players}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Starts a game."""
        super().reset(seed=seed)
        self.state = self.game.new_initial_state()
        return self._next_turn(mover=0)

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Makes a move. Its reward is the mover's, up to the next player's turn."""
        mover = self.state.current_player()
        before = self.state.returns()
        self.state.apply_action(action)
        observation, info = self._next_turn(mover)
        pay = list(map(operator.sub, self.state.returns(), before))
        info |= {"player_rewards": pay} if self._players > 1 else {}
        return observation, pay[mover], self.state.is_terminal(), False, info

    def render(self) -> Any:
        """The board as text."""
        return str(self.state)

    def _next_turn(self, mover: int) -> tuple[np.ndarray, dict[str, Any]]:
        state = self.state
        while state.is_chance_node():
            outcomes, odds = zip(*state.chance_outcomes(), strict=True)
            *sums, total = itertools.accumulate(odds)
            state.apply_action(outcomes[bisect.bisect(sums, total * self.np_random.random())])
        player = mover if state.is_terminal() else state.current_player()
        tensor = np.array(getattr(state, self._method)(player), np.float32)
        mask = np.zeros(self._actions, bool)
        mask[state.legal_actions()] = True
        info = {"action_mask": mask} | ({"to_play": player} if self._players > 1 else {})
        return tensor.reshape(self.observation_space.shape), info  # type: ignore[arg-type]


def view(state: Any, player: int) -> tuple[np.ndarray, np.ndarray]:
    """The tensor of what a player may know of a state, and the mask of its legal actions."""
    game = state.get_game()
    method, shape = _tensor_of(game)
    tensor = np.array(getattr(state, method)(player), np.float32).reshape(shape)
    mask = np.zeros(game.num_distinct_actions(), bool)
    mask[state.legal_actions(player)] = True
    if (kind := game.get_type()).dynamics == kind.Dynamics.SIMULTANEOUS:
        seat = np.arange(game.num_players()) == player  # As when the game is played in turns.
        tensor = np.concatenate([seat, seat, tensor.ravel()])
    return tensor, mask


def view_as_text(state: Any, player: int) -> str:
    """The same for a person. Empty if the game has no such text."""
    kind = state.get_game().get_type()
    if kind.provides_information_state_string and _tensor_of(state.get_game())[0].startswith("inf"):
        return state.information_state_string(player)
    return state.observation_string(player) if kind.provides_observation_string else ""


def _tensor_of(game: Any) -> tuple[str, tuple[int, ...]]:
    """Which method of a state gives it, and its shape. Where a game hides things, it has recall."""
    kind = game.get_type()
    hides = game.num_players() > 1 and kind.information != kind.Information.PERFECT_INFORMATION
    recalls = kind.provides_information_state_tensor and (
        hides or kind.dynamics == kind.Dynamics.SIMULTANEOUS or not kind.provides_observation_tensor
    )
    method = "information_state_tensor" if recalls else "observation_tensor"
    return method, tuple(getattr(game, f"{method}_shape")())


def describe(game: Any) -> str:
    """A game's name, with those parameters that differ from its defaults."""
    kind, given = game.get_type(), game.get_parameters()
    for name, value in given.items():
        if isinstance(value, dict):  # A game inside this one.
            inner = import_pyspiel("").load_game(value.pop("name"), value)
            given[name] = describe(inner) + "()" * ("(" not in describe(inner))
    if kind.short_name == _IN_TURNS:
        return given["game"].removesuffix("()")
    defaults = kind.parameter_specification
    changed = [f"{k}={v}" for k, v in sorted(given.items()) if v != defaults.get(k)]
    return f"{kind.short_name}({','.join(changed)})" if changed else kind.short_name


def traits(game: Any) -> dict[str, Any]:
    """The fields of an `EnvSpec` that a game declares."""
    kind, players = game.get_type(), game.num_players()
    reasons = {
        "its moves are simultaneous": kind.short_name == _IN_TURNS,
        f"it has {players} players": players > 2,
        "it is not zero-sum": kind.utility != kind.Utility.ZERO_SUM,
        "its players have hidden information": (
            kind.information != kind.Information.PERFECT_INFORMATION
        ),
    }
    return {
        "game": describe(game),
        "competitive": kind.utility in (kind.Utility.ZERO_SUM, kind.Utility.CONSTANT_SUM),
        "even_share": (game.utility_sum() or 0.0) / players,
        "unsearchable": next((x for x, holds in reasons.items() if holds and players > 1), ""),
    }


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


def player_to_move(state: Any, game: str, asked: Any = None) -> int:
    """Who moves in a state that a user has passed, which must be one of `game`.

    Where several move at once, it is the one that is `asked` for.
    """
    if not hasattr(state, "get_game") or describe(state.get_game()) != game:
        raise UserError(f"This agent plays OpenSpiel's {game}. Pass a pyspiel.State of that game.")
    if state.is_terminal():
        raise UserError("The game is over, so nobody is to move.")
    if state.is_chance_node():
        raise UserError("It is chance's turn. Apply one of state.chance_outcomes() first.")
    seats = range(state.num_players())
    movers = seats if state.is_simultaneous_node() else [state.current_player()]
    if (player := movers[0] if asked is None and len(movers) == 1 else asked) not in movers:
        raise UserError(f"player= must be one of those who move here, {list(movers)}, not {asked}.")
    return int(player)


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

    kind = game.get_type()
    if kind.dynamics == kind.Dynamics.MEAN_FIELD:
        raise UserError(f"{name} is not supported, because it is a mean-field game.")
    if not _has_tensor(game):
        raise UserError(f"{name} is not supported, because it has no observation tensor.")
    is_simultaneous = kind.dynamics == kind.Dynamics.SIMULTANEOUS
    return pyspiel.convert_to_turn_based(game) if is_simultaneous else game


def _has_tensor(game: Any) -> bool:
    kind = game.get_type()
    try:
        with _native_stderr_to():  # Some games claim one, and raise.
            claims = kind.provides_observation_tensor or kind.provides_information_state_tensor
            return claims and 0 not in (_tensor_of(game)[1] or [0])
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
