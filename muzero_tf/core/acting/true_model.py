"""Joins copies of the environment and a network into the model that the NumPy search steps."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf.core.config import EnvAgentConfig
from muzero_tf.envs.spaces import Observation
from muzero_tf.search.simulator.records import Evaluated, Outcomes
from muzero_tf.search.simulator.simulation import Roots

Arrays = tuple[np.ndarray, ...]


class Seen(NamedTuple):
    """`[N, ...]` all that the network is shown of N states."""

    observation: Observation
    legal_actions: np.ndarray
    memory: Arrays

    def take(self, rows: Any) -> "Seen":
        """Indexes every array."""
        observation, memory = (tuple(x[rows] for x in part) for part in self[::2])
        return Seen(observation, self.legal_actions[rows], memory)


def _joined(parts: Sequence[Seen]) -> Seen:
    if len(parts) == 1:
        return parts[0]
    return tf.nest.map_structure(lambda *arrays: np.concatenate(arrays), *parts)


Remember = Callable[[Observation, Arrays, np.ndarray], Arrays]  # A policy's `memory_after`.
Evaluate = Callable[[Seen, np.random.Generator | None], Evaluated]
"""The network's view of some states. It is given a generator if it may explore."""


class SimulatedModel:
    """The search's `TrueModel`. If the agent remembers, a state is paired with what was seen of it.

    Attributes:
        rng: the source of an exploring move's luck, and None for a greedy move.
    """

    def __init__(
        self, simulator: Any, config: EnvAgentConfig, evaluate: Evaluate, remember: Remember
    ) -> None:
        self._simulator, self._config = simulator, config
        self._evaluate, self._remember = evaluate, remember
        self.only_wins_pay = simulator.only_wins_pay
        self.rng: np.random.Generator | None = None

    def roots(self, states: Sequence[Any], seen: Seen, to_play: np.ndarray) -> Roots:
        """Where a search starts."""
        evaluated = self._evaluate(seen, self.rng)
        if self.rng:
            seeds = self.rng.integers(2**64, size=len(states), dtype=np.uint64)
        else:  # Luck that differs by position, and is the same whenever one is met again.
            rows = zip(*seen.observation, strict=True)
            sums = [zlib.crc32(b"".join(x.tobytes() for x in row)) for row in rows]
            seeds = np.array(sums, np.uint64) * np.uint64(2**32 + 1)
        keys = _keys(seen, np.zeros(len(states), bool), to_play)
        return Roots(_with_pasts(states, seen), keys, seeds, evaluated)

    def step(
        self, states: Sequence[Any], actions: np.ndarray, seeds: np.ndarray, draws: np.ndarray
    ) -> Outcomes:
        config, memory = self._config, tuple[np.ndarray, ...]()
        if config.history or config.belief_size:
            states, pasts = zip(*states, strict=True)
            memory = self._remember(*_joined(pasts)[::2], actions)
        children, after, movers, certain = self._simulator.step(states, actions, seeds, draws)
        seen, reward = Seen(after.observation, after.legal_actions, memory), after.reward
        if limit := config.reward_clip:
            reward = reward.clip(config.reward_offset - limit, config.reward_offset + limit)
        discount = np.where(after.to_play == movers, config.discount, -config.discount)
        ends = after.terminated, after.truncated
        keys = _keys(seen, after.truncated, after.to_play)
        children = _with_pasts(children, seen)
        return Outcomes(children, reward, discount * ~after.terminated, *ends, certain, keys, seen)

    def evaluate(self, parts: Sequence[tuple[Seen, Any]]) -> Evaluated:
        return self._evaluate(_joined([seen.take(rows) for seen, rows in parts]), self.rng)


def _with_pasts(states: Sequence[Any], seen: Seen) -> Sequence[Any]:
    if not seen.memory:
        return states
    return [(state, seen.take(slice(row, row + 1))) for row, state in enumerate(states)]


def _keys(seen: Seen, truncated: np.ndarray, to_play: np.ndarray) -> np.ndarray:
    """Equal for states that look alike."""
    arrays = (*seen.observation, seen.legal_actions, (truncated + 2 * to_play).astype(np.uint8))
    flat = [np.ascontiguousarray(x).reshape(len(x), -1).view(np.uint8) for x in arrays]
    joined = np.concatenate(flat, axis=1)
    fingerprints = joined.view(f"V{joined.shape[1]}").ravel().tolist()
    return np.fromiter(map(hash, fingerprints), np.int64, len(fingerprints))
