"""Games for two: which opponent training is scored against, and what a match's results say."""

import contextlib
import logging
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from muzero_tf.envs.environment import Environment
from muzero_tf.envs.opponents import players
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError

# Random play is beaten almost at once, and a long search would take over the run's time.
_DEFAULT_OPPONENT = "mcts:20"
_Z_95 = 1.96

_log = logging.getLogger(__name__)


def training_opponent(asked: str, source: EnvSource, spec: EnvSpec) -> str:
    """Resolves `--eval_opponent`, and has it make one move to see that it can."""
    if not spec.two_player:
        if asked:
            raise UserError(f"--eval_opponent needs a game for two, and {source.name} is not one.")
        return ""
    opponent = players.built_in(asked or _DEFAULT_OPPONENT)
    if opponent is None:
        raise UserError(f"--eval_opponent must be {players.BUILT_IN}, not {asked!r}.")
    with contextlib.closing(Environment(source, spec)) as environment:
        environment.reset(0)
        try:
            opponent([environment], np.random.default_rng(0))
        except UserError as error:
            if asked:
                raise
            _log.warning("%s\nEvaluations will play against random moves.", error)
            return "random"
    return asked or _DEFAULT_OPPONENT


def tally(returns: Sequence[float]) -> dict[str, Any]:
    """Wins, draws and losses, in all and by seat, and the score with its 95% interval."""
    total = _count(returns)
    games = len(returns)
    score = (total["wins"] + total["draws"] / 2) / games
    # Wilson's interval. Draws only lower the variance, so it errs on the wide side.
    centre = (score + _Z_95**2 / (2 * games)) / (1 + _Z_95**2 / games)
    half = _Z_95 * math.sqrt(games * score * (1 - score) + _Z_95**2 / 4) / (games + _Z_95**2)
    interval = [max(centre - half, 0.0), min(centre + half, 1.0)]
    seats = [_count(returns[0::2]), _count(returns[1::2])]
    return {**total, "score": score, "interval": interval, "seats": seats}


def _count(returns: Sequence[float]) -> dict[str, int]:
    signs = np.sign(returns).tolist()
    return {"wins": signs.count(1), "draws": signs.count(0), "losses": signs.count(-1)}
