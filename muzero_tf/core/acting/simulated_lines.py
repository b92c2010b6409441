"""Rollout (Bertsekas, 2020): each first action is played on by the policy, in copies of the world.

All lines move together, so each step of them all takes one call of the network.
"""

import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from muzero_tf.core.acting.true_model import Remember, Seen
from muzero_tf.envs.simulators.interface import Simulator
from muzero_tf.envs.vector.batch import take

_BATCH_SIZES = (8, 64, 512)  # Each is compiled once.


class Played(NamedTuple):
    """`[N]` each, of N lines: the discounted return, and the first step's reward."""

    values: np.ndarray
    rewards: np.ndarray


class SimulatedLines:
    """`judge` gives the policy's `[N, ...]` actions in some states, and their `[N]` values."""

    def __init__(
        self,
        simulator: Simulator,
        judge: Callable[..., tuple[np.ndarray, ...]],
        remember: Remember,
        discount: float,
    ) -> None:
        self._remember = remember
        self._simulator, self._judge, self._discount = simulator, judge, discount

    def play(
        self,
        states: Sequence[Any],
        seen: Seen,
        owners: np.ndarray,
        first: np.ndarray,
        horizon: int,
        draws: int,
    ) -> Played:
        """Line i takes `first[i]` in the state `owners[i]`. The simulator must be planning.

        The lines of a state share their luck. Past one step, a second draw of each state's first
        line shows whether luck has a part, and the others are spent only where it has.
        """
        roots, at = (states, seen, seeds_of(seen)), np.arange(len(owners))
        twice = np.unique(owners, return_index=True)[1][: len(at) * (horizon > 1 and draws > 1)]
        lines, numbers = np.append(at, twice), np.repeat([0, 1], [len(at), len(twice)])
        found = np.array(self._played(*roots, owners[lines], first[lines], numbers, horizon))
        means, lucky = found[:, at], owners[twice][found[0, twice] != found[0, len(at) :]]
        if draws > 1 and len(again := at[np.isin(owners, lucky) | (horizon == 1)]):
            lines, numbers = np.repeat(again, draws - 1), np.tile(np.arange(1, draws), len(again))
            more = np.array(self._played(*roots, owners[lines], first[lines], numbers, horizon))
            means[:, again] = (means[:, again] + more.reshape(2, len(again), -1).sum(2)) / draws
        return Played(*means)

    def _played(
        self,
        roots: Sequence[Any],
        seen: Seen,
        seeds: np.ndarray,
        owners: np.ndarray,
        actions: np.ndarray,
        draws: np.ndarray,
        horizon: int,
    ) -> Played:
        states, seen, live = [roots[i] for i in owners], seen.take(owners), np.arange(len(owners))
        played = Played(np.zeros(len(owners)), np.zeros(len(owners)))
        for step in range(horizon):
            stepping = self._simulator.go_on if step else self._simulator.step
            luck = seeds[owners[live]] + (step << 32), draws[live]
            states, after = stepping(states, actions, *luck)[:2]
            played.values[live] += self._discount**step * after.reward
            played.rewards[live] += after.reward * (step == 0)
            kept = np.flatnonzero(~after.terminated)
            if not len(kept):
                break
            memory = tuple(x[kept] for x in self._remember(seen.observation, seen.memory, actions))
            after = take(after, kept)
            seen = Seen(after.observation, after.legal_actions, memory)
            actions, values = self._judged(seen)
            stops = after.truncated | (step + 1 == horizon)
            played.values[live[kept[stops]]] += self._discount ** (step + 1) * values[stops]
            if stops.all():
                break
            seen, actions, live = seen.take(~stops), actions[~stops], live[kept[~stops]]
            states = [states[i] for i in kept[~stops]]
        return played

    def _judged(self, seen: Seen) -> list[np.ndarray]:
        count = len(seen.legal_actions)
        size = next((x for x in _BATCH_SIZES if x >= count), _BATCH_SIZES[-1])
        batches = np.resize(np.arange(count), (-(-count // size), size))
        parts = zip(*(self._judge(*seen.take(rows)) for rows in batches), strict=True)
        return [np.concatenate(x)[:count] for x in parts]


def seeds_of(seen: Seen) -> np.ndarray:
    """`[N]` luck that follows from the observation. One set for all might never show some event."""
    rows = zip(*seen.observation, strict=True)
    return np.array([zlib.crc32(b"".join(x.tobytes() for x in row)) for row in rows], np.int64)
