"""How actions are chosen. `puct_search.py` and `gumbel_search.py` explain the same formulas."""

import dataclasses
import functools
from typing import Protocol

import numpy as np

from muzero_tf.search.gumbel_search import halving_sequence
from muzero_tf.search.records import QNormalization
from muzero_tf.search.simulator.forest import Nodes

_TIE_BREAK = 1e-5


class Rule(Protocol):
    """One search of B roots. `fresh` counts the `[B, A]` visits that this search has made."""

    def begin(self, roots: Nodes, simulations: int) -> None:
        """Draws the noise."""

    def below_root(self, nodes: Nodes) -> np.ndarray:
        """`[N]` actions."""

    def at_root(self, roots: Nodes, fresh: np.ndarray, simulation: int) -> np.ndarray:
        """`[B]` actions."""

    def conclude(
        self, roots: Nodes, fresh: np.ndarray, allowed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `[B]` moves and the `[B, A]` policy targets, both among the `allowed` actions."""


def softmax(logits: np.ndarray) -> np.ndarray:
    """Over the last axis."""
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def best(scores: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The first allowed action with the highest score."""
    return np.where(allowed, scores, -np.inf).argmax(1)


def _most(counts: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    return allowed & (counts == np.where(allowed, counts, -1).max(1, keepdims=True))


@dataclasses.dataclass
class Puct:
    """The arguments are those of `search.puct`. Visits that a kept subtree brings count too."""

    rng: np.random.Generator
    dirichlet_fraction: float = 0.0
    dirichlet_alpha: float = 0.25
    pb_c_init: float = 1.25
    pb_c_base: float = 19652.0
    temperature: float = 0.0
    q_normalization: QNormalization = "node"

    def begin(self, roots: Nodes, simulations: int) -> None:
        legal = roots.logits > -np.inf
        noise = (self.rng.gamma(self.dirichlet_alpha, size=legal.shape) + 1e-30) * legal
        prior = softmax(roots.logits)
        self._prior = prior + self.dirichlet_fraction * (noise / noise.sum(1)[:, None] - prior)
        explores = self.dirichlet_fraction + self.temperature > 0
        self._tie_break = explores * _TIE_BREAK * self.rng.random(legal.shape)
        self._low, self._high = np.full(len(legal), np.inf), np.full(len(legal), -np.inf)

    def below_root(self, nodes: Nodes) -> np.ndarray:
        return self._select(nodes, softmax(nodes.logits))

    def at_root(self, roots: Nodes, fresh: np.ndarray, simulation: int) -> np.ndarray:
        return self._select(roots, self._prior)

    def conclude(
        self, roots: Nodes, fresh: np.ndarray, allowed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        visits = np.where(allowed, roots.visits + 1e-30 * (1 + self._prior), 0)
        action = best(roots.q, _most(visits, allowed))
        if self.temperature:
            noise = self.temperature * self.rng.gumbel(size=visits.shape)
            action = best(np.log(np.where(allowed, visits, 1)) + noise, allowed)
        return action, visits / visits.sum(1, keepdims=True)

    def spread(self, nodes: Nodes, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each node's action after so many lost visits, and how many of those took that action."""
        q, bonus = self._terms(nodes, softmax(nodes.logits))
        q = np.where(nodes.logits > -np.inf, q, -np.inf)[..., None]
        lost = np.arange(ranks.max() + 1)
        visits = nodes.visits[..., None] + lost  # [N, A, lost]
        scores = q - np.maximum(q, 0) * lost / np.maximum(visits, 1)
        scores += bonus[..., None] / (1 + visits)
        order = np.argsort(-scores.reshape(len(ranks), -1), kind="stable")
        return np.divmod(order[np.arange(len(ranks)), ranks], len(lost))

    def _select(self, nodes: Nodes, prior: np.ndarray) -> np.ndarray:
        q, bonus = self._terms(nodes, prior)
        scores = q + bonus / (1 + nodes.visits)
        return best(scores + self._tie_break[nodes.tree], nodes.logits > -np.inf)

    def _terms(self, nodes: Nodes, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`[N, A]` each: the normalised Q, and the bonus of an action with no visit."""
        n = 1 + nodes.visits.sum(1, keepdims=True)
        weight = np.sqrt(n) * (self.pb_c_init + np.log((n + self.pb_c_base + 1) / self.pb_c_base))
        return self._normalized_q(nodes, n), prior * weight

    def _normalized_q(self, nodes: Nodes, n: np.ndarray) -> np.ndarray:
        visited = nodes.visits > 0
        if self.q_normalization == "node":
            value = (nodes.value + (nodes.visits * nodes.q).sum(1, keepdims=True)) / n
            known = np.where(visited, nodes.q, value)
            low = np.minimum(value, known.min(1, keepdims=True))
            high = np.maximum(value, known.max(1, keepdims=True))
        elif self.q_normalization == "tree":
            # A node chooses when its own statistics change, with the bounds of that moment.
            np.minimum.at(self._low, nodes.tree, np.where(visited, nodes.q, np.inf).min(1))
            np.maximum.at(self._high, nodes.tree, np.where(visited, nodes.q, -np.inf).max(1))
            low, high = self._low[nodes.tree, None], self._high[nodes.tree, None]
        else:
            low, high = map(np.float64, self.q_normalization)
        return np.where(visited, (nodes.q - low) / np.maximum(high - low, 1e-8), 0.0)


@dataclasses.dataclass
class Gumbel:
    """The arguments are those of `search.gumbel`. The halving starts anew on a kept subtree."""

    rng: np.random.Generator
    gumbel_scale: float = 0.0
    max_considered_actions: int = 16
    value_scale: float = 0.1
    maxvisit_init: float = 50.0

    def begin(self, roots: Nodes, simulations: int) -> None:
        self._legal = roots.logits > -np.inf
        self._g = self.gumbel_scale * self.rng.gumbel(size=self._legal.shape)
        considered = np.minimum(self._legal.sum(1), self.max_considered_actions)
        self._schedule = _schedules(considered.max(), simulations)[considered - 1]

    def below_root(self, nodes: Nodes) -> np.ndarray:
        shares = nodes.visits / (1 + nodes.visits.sum(1, keepdims=True))
        return best(softmax(self._improved_logits(nodes)) - shares, nodes.logits > -np.inf)

    def at_root(self, roots: Nodes, fresh: np.ndarray, simulation: int) -> np.ndarray:
        due = fresh == self._schedule[:, simulation, None]
        return best(self._g + self._improved_logits(roots), due & self._legal)

    def conclude(
        self, roots: Nodes, fresh: np.ndarray, allowed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        logits = np.where(allowed, self._improved_logits(roots), -np.inf)
        return best(self._g + logits, _most(fresh, allowed)), softmax(logits)

    def _improved_logits(self, nodes: Nodes) -> np.ndarray:
        """logits + sigma(completed Q)."""
        q = completed_q(nodes)
        q -= q.min(1, keepdims=True)
        weight = (self.maxvisit_init + nodes.visits.max(1, keepdims=True)) * self.value_scale
        return nodes.logits + q * (weight / np.maximum(q.max(1, keepdims=True), 1e-8))


def completed_q(nodes: Nodes) -> np.ndarray:
    """Q where an action was visited, and v_mix elsewhere."""
    visited, n = nodes.visits > 0, nodes.visits.sum(1, keepdims=True)
    weights = visited * (softmax(nodes.logits) + 1e-30)
    excess = (weights * (nodes.q - nodes.value)).sum(1, keepdims=True)
    excess /= weights.sum(1, keepdims=True) + 1e-37
    return np.where(visited, nodes.q, nodes.value + excess * n / (1 + n))


@functools.cache
def _schedules(most: int, simulations: int) -> np.ndarray:
    return np.array([halving_sequence(m, simulations) for m in range(1, most + 1)])
