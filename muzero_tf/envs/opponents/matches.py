"""Games: which opponent training is scored against, and what a match's results say."""

import logging
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from muzero_tf.envs import random_play
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.opponents import players
from muzero_tf.envs.simulators.audit import audit
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError

# Random play is beaten almost at once, and a long search would take over the run's time.
_DEFAULT_OPPONENT = "mcts:20"
_Z_95 = 1.96
_TRIAL_GAMES, _TRIAL_STEPS, _TRIAL_SECONDS = 200, 5_000, 3.0
_ENDLESS_GAME = 10_000  # Moves.

_log = logging.getLogger(__name__)


def training_opponent(asked: str, source: EnvSource, spec: EnvSpec) -> str:
    """Resolves the `--eval_opponent` of a new run."""
    if not spec.multiplayer:
        if asked:
            raise UserError(
                f"--eval_opponent needs a game for several, and {source.name} is not one."
            )
        return ""
    if players.built_in(asked or _DEFAULT_OPPONENT) is None:
        raise UserError(f"--eval_opponent must be {players.BUILT_IN}, not {asked!r}.")
    _require_an_end(source, spec)
    return able_opponent(asked, "", source, spec)


def able_opponent(asked: str, stored: str, source: EnvSource, spec: EnvSpec) -> str:
    """Whom a game is played against: `asked`, or else `stored`, or else the default.

    Empty is nobody: in a game that is no contest, the agent takes every seat.

    If that one cannot search this game fairly, `asked` is refused, and the others give way to
    random moves.
    """
    default = "random" * spec.competitive if spec.unsearchable else _DEFAULT_OPPONENT
    name = asked or stored or default
    if name == "random" or not (opponent := players.built_in(name)):
        return name
    try:
        if spec.unsearchable:
            raise UserError(f"It cannot search {source.name}, because {spec.unsearchable}.")
        audit(source, spec)
        with Environment(source, spec) as environment:
            environment.reset(0)
            opponent([environment], np.random.default_rng(0))
    except UserError as error:
        if asked:
            raise UserError(
                f"{name} cannot play. {error}\n"
                "The opponents that remain are random and another run."
            ) from None
        _log.warning("Evaluations play random moves, since %s cannot play. %s", name, error)
        return "random"
    return name


def _require_an_end(source: EnvSource, spec: EnvSpec) -> None:
    """Sooner or later, each game of self-play would reach a dead position, and stay there."""
    if spec.game or source.max_episode_steps:
        return
    lengths: list[int] = []
    with Environment(source, spec) as game:
        if game.env.has_wrapper_attr("_max_episode_steps"):
            return
        for step in random_play.play(game, seconds=_TRIAL_SECONDS, seeds=range(_TRIAL_GAMES)):
            if step.after.done:
                lengths.append(game.steps)
            elif game.steps - game.paid_at >= _ENDLESS_GAME:
                raise UserError(
                    f"A random game of {source.name} went {_ENDLESS_GAME:,} moves without a "
                    "reward or an end, so self-play would get stuck in such games. Give it a "
                    "rule that ends them, or a limit on moves, such as "
                    f"--max_episode_steps={5 * max(lengths, default=100)}."
                )
            if sum(lengths) >= _TRIAL_STEPS or game.steps > 2 * _ENDLESS_GAME:
                return


def tally(returns: Sequence[float], seats: int = 2, even_share: float = 0.0) -> dict[str, Any]:
    """Wins, draws and losses, in all and by seat, and the score with its 95% interval."""
    leads = np.subtract(returns, even_share) * ~np.isclose(returns, even_share, atol=0)
    total = _count(leads)
    games = len(returns)
    score = (total["wins"] + total["draws"] / 2) / games
    # Wilson's interval. Draws only lower the variance, so it errs on the wide side.
    centre = (score + _Z_95**2 / (2 * games)) / (1 + _Z_95**2 / games)
    half = _Z_95 * math.sqrt(games * score * (1 - score) + _Z_95**2 / 4) / (games + _Z_95**2)
    interval = [max(centre - half, 0.0), min(centre + half, 1.0)]
    by_seat = [_count(leads[seat::seats]) for seat in range(seats)]
    return {**total, "score": score, "interval": interval, "seats": by_seat}


def _count(leads: np.ndarray) -> dict[str, int]:
    signs = np.sign(leads).tolist()
    return {"wins": signs.count(1), "draws": signs.count(0), "losses": signs.count(-1)}
