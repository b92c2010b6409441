"""The symmetries of tic-tac-toe, Connect Four and Othello, in OpenSpiel and in PettingZoo."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from muzero_tf.envs.adapters.pettingzoo import AecAdapter
from muzero_tf.envs.environment import Environment

Move = Callable[[np.ndarray], np.ndarray]  # Of an array whose last two axes are the board's.


def _turned(board: np.ndarray, quarters: int, mirrored: bool) -> np.ndarray:
    return np.rot90(board[..., ::-1] if mirrored else board, quarters, (-2, -1))


def _moves(*pairs: tuple[int, int]) -> list[Move]:
    return [functools.partial(_turned, quarters=k, mirrored=bool(m)) for k, m in pairs]


_SQUARE = _moves(*np.ndindex(4, 2))  # type: ignore[arg-type]
_MIRROR = _moves((0, 1))
# The other four symmetries of a square would swap the colours of the opening position.
_OTHELLO = _moves((2, 0), (1, 1), (3, 1))
_OPENSPIEL = {"tic_tac_toe": _SQUARE, "connect_four": _MIRROR, "othello": _OTHELLO}
_PETTINGZOO = {"tictactoe_v3": _SQUARE, "connect_four_v3": _MIRROR}


def shipped(environment: Environment) -> list[tuple[Callable[[Any], Any], np.ndarray]]:
    """What such a game's own `symmetries()` would return. Any other environment has none."""
    spec, env = environment.spec, environment.env
    if moves := _OPENSPIEL.get(spec.game.partition("(")[0]):
        return [
            (move, _actions(move, spec.leaves[0].shape[1:], spec.num_actions)) for move in moves
        ]
    if isinstance(env, AecAdapter) and (moves := _PETTINGZOO.get(env.metadata.get("name", ""))):
        board = env.observation_space["observation"].shape[:2]  # type: ignore[index]
        pairs = [(move, _actions(move, board, spec.num_actions)) for move in moves]
        return [(functools.partial(_of_dict, *pair), pair[1]) for pair in pairs]
    return []


def _actions(move: Move, board: tuple[int, ...], count: int) -> np.ndarray:
    """An action is a column, or a cell. One that follows the cells is a pass."""
    places = (
        np.arange(count)[None] if count == board[1] else np.arange(np.prod(board)).reshape(board)
    )
    return np.append(np.argsort(move(places).ravel()), np.arange(places.size, count))


def _of_dict(move: Move, actions: np.ndarray, observation: dict[str, np.ndarray]) -> Any:
    planes = np.moveaxis(move(np.moveaxis(observation["observation"], -1, 0)), 0, -1)
    return {"observation": planes, "action_mask": observation["action_mask"][np.argsort(actions)]}
