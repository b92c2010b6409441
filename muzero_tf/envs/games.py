"""What random play shows of a game: its players, its magnitudes, and whether a search suits it."""

import dataclasses
import itertools
import zlib
from collections.abc import Sequence

import numpy as np

from muzero_tf.envs import random_play
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.random_play import Episode
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError

_GAMES, _STEPS = 40, 4000
_STEPS_FOR_SECRETS, _SHUFFLES = 1500, 50
_SURE = 6  # Standard deviations.


def described(environment: Environment) -> EnvSpec:
    """The spec of an environment that was made without one, with all that is known of its game."""
    played = random_play.play(environment, _STEPS, seeds=range(_GAMES))
    games = list(random_play.episodes(played))
    spec = _with_magnitudes(environment.spec, games)
    if spec.game or not spec.multiplayer:  # OpenSpiel says what its games are.
        return spec
    declared = environment.env.metadata
    if spec.players > 2 and "players" not in declared and not any(0 in x.movers for x in games):
        raise UserError(f'{environment.name}: info["to_play"] must count the players from 0.')
    totals = np.array([_returns(x, spec.players) for x in games if x.done] or [np.zeros(2)])
    slack = 1e-6 * (1 + np.abs(totals).max())
    sums, is_one_team = totals.sum(axis=1), np.abs(totals).max() > 0 and not np.ptp(totals, 1).any()
    competitive = declared.get("zero_sum", np.ptp(sums) <= slack and not is_one_team)
    is_zero_sum = competitive and np.abs(sums).max() <= slack
    if competitive and not is_zero_sum:
        spec = dataclasses.replace(spec, even_share=float(sums.mean() / spec.players))
    hides = not declared["fully_observed"] if "fully_observed" in declared else None
    for holds, reason in [
        (declared.get("is_parallelizable"), "its moves are simultaneous"),
        (spec.players > 2, f"it has {spec.players} players"),
        (not is_zero_sum, "it is not zero-sum"),
        (spec.action_vector, "its actions are not Discrete"),
        (hides, "its players have hidden information"),
    ]:
        if holds:
            return dataclasses.replace(spec, competitive=bool(competitive), unsearchable=reason)
    if hides is None and _has_secrets(environment):
        reason = "random play shows that its players have hidden information"
        return dataclasses.replace(spec, unsearchable=reason)
    return spec


def _returns(game: Episode, players: int) -> np.ndarray:
    """`[players]`. The first steps may come from before the last seats were known."""
    if players > 2 and any(len(x.player_rewards) < players for x in game.states[1:]):
        return np.bincount(game.movers, game.rewards, players)
    return np.sum([x.player_rewards for x in game.states[1:]], axis=0)


def _with_magnitudes(spec: EnvSpec, games: Sequence[Episode]) -> EnvSpec:
    largest, largest_return = [np.ones(leaf.shape, np.float32) for leaf in spec.leaves], 0.0
    for game in games:
        rewards = np.where(game.movers, -1, 1) * game.rewards  # To player 0.
        largest_return = max(largest_return, np.abs(np.cumsum(rewards[::-1])).max())
        for seen, values in zip(largest, game.observations, strict=True):
            np.maximum(seen, np.abs(values[1:]).max(axis=0), out=seen)

    # Counts, such as the stones in a pit, are brought to about [-1, 1], entry by entry.
    leaves = tuple(
        dataclasses.replace(leaf, scale=tuple((1 / seen).ravel().tolist()))
        if leaf.dtype == "float32" and seen.max() > 1
        else leaf
        for leaf, seen in zip(spec.leaves, largest, strict=True)
    )
    length = float(np.mean([len(game.rewards) for game in games]))
    return dataclasses.replace(
        spec, leaves=leaves, random_game_length=length, largest_return=float(largest_return)
    )


def _has_secrets(environment: Environment) -> bool:
    """Whether the last player's view tells more of what a move leads to than the mover's does.

    It is a permutation test among the steps that share a view and a move. So only a game that is
    small enough for those to come up again can be found out.
    """
    rows = [
        (
            zlib.crc32(x.before.key() + f"{x.before.to_play} {x.action}".encode()),
            zlib.crc32(last.before.key()),
            zlib.crc32(x.after.key() * (not x.after.done) + str(x.after.reward).encode()),
        )
        for last, x in itertools.pairwise(random_play.play(environment, _STEPS_FOR_SECRETS))
        if not (x.is_first or x.after.truncated or x.before.to_play == last.before.to_play)
    ]
    move, earlier, outcome = np.array(sorted(rows), np.int64).reshape(-1, 3).T
    rng = np.random.default_rng(0)

    def agreeing_pairs(outcome: np.ndarray) -> int:
        return int(np.sum(np.unique(move + 3 * earlier + 7 * outcome, return_counts=True)[1] ** 2))

    orders = (np.lexsort((rng.random(len(move)), move)) for _ in range(_SHUFFLES))
    by_chance = [agreeing_pairs(outcome[order]) for order in orders]
    return bool(agreeing_pairs(outcome) > np.mean(by_chance) + _SURE * (np.std(by_chance) + 2))
