"""Keeps moves within `--limits` by trying them in copies of the environment."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from muzero_tf.envs import entries
from muzero_tf.envs.limits import HORIZON, MARGIN, Limits, escapes
from muzero_tf.envs.simulators.interface import Simulator
from muzero_tf.envs.spec import EnvSpec

_DRAWS = 16  # Of the simulator's dice.


class Tried(NamedTuple):
    """A first move, and one way to go on from it."""

    shortfall: float  # How far the draws' margins pass the limits, summed over the steps.
    risk: float  # The share of the draws that break one.
    action: np.ndarray
    reward: float  # The first step's mean.


def guard(
    simulator: Simulator,
    spec: EnvSpec,
    state: Any,
    legal: np.ndarray,
    moves: Sequence[Any],
    limits: Limits,
    seed: int,
) -> Tried:
    """The first of `moves` after which some held action keeps the limits, or else the least breach.

    The held actions themselves are tried last. Call it while the simulator is `planning`.
    """
    tried, ranked, seed = [], np.array([*moves, *escapes(spec)]), int(seed) % 2**62
    ranked = ranked[np.sort(np.unique(ranked, axis=0, return_index=True)[1])]
    for move in ranked[spec.allows(np.tile(legal, (len(ranked), 1)), ranked)]:
        for held in escapes(spec):
            tried.append(_play(simulator, spec, state, move, held, limits, seed))
            if not tried[-1].shortfall:
                return tried[-1]
    return min(tried, key=lambda x: x.shortfall)


def _play(
    simulator: Simulator, spec: EnvSpec, state: Any, move: Any, held: Any, limits: Limits, seed: int
) -> Tried:
    states, draws, rng = [state] * _DRAWS, np.arange(_DRAWS), np.random.default_rng(seed)
    actions, shortfall, broken, rewards = np.array([move] * _DRAWS), 0.0, np.zeros(_DRAWS, bool), []
    for step in range(HORIZON):
        states, after, _, _ = simulator.step(
            states, actions, np.full(len(draws), seed + step), draws
        )
        rows = entries.flat(spec.leaves, after.observation).astype(float)
        rewards.append(after.reward.mean())
        broken[draws] |= limits.breached(rows)
        # An entry that seldom moves has a small deviation, so the draws themselves count too.
        margin = MARGIN * rows.std(axis=0)
        lowest = np.minimum(rows.mean(axis=0) - margin, rows.min(axis=0))
        highest = np.maximum(rows.mean(axis=0) + margin, rows.max(axis=0))
        low, high = entries.declared_bounds(spec.leaves)
        lowest, highest = np.maximum(lowest, low), np.minimum(highest, high)
        shortfall += np.sum((limits.low - lowest).clip(0) + (highest - limits.high).clip(0))
        if not len(live := np.flatnonzero(~after.done)):
            break
        states, draws, legal = [states[i] for i in live], draws[live], after.legal_actions[live]
        actions = np.array([held] * len(live))
        for row in np.flatnonzero(~spec.allows(legal, actions)):
            actions[row] = spec.random_legal_action(rng, legal[row])
    return Tried(float(shortfall), float(broken.mean()), np.asarray(move), float(rewards[0]))
