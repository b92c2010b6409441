"""The loop: descend, step the simulator, evaluate the leaves, back up.

Chance needs no node of its own. An edge asks the model again when it is visited again, and keeps
each outcome that looks new as another child. Outcomes are thus met as often as they happen.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from muzero_tf.search.records import Result
from muzero_tf.search.simulator import waves
from muzero_tf.search.simulator.forest import NONE, Forest
from muzero_tf.search.simulator.records import Evaluated, Outcomes, TrueModel
from muzero_tf.search.simulator.rules import Puct, Rule

_TERMINAL_KEY = -1  # Python's hashes never have this value.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Roots(NamedTuple):
    """B positions to search from. The fields are as in `Outcomes`, and the seeds are uint64."""

    states: Sequence[Any]
    keys: np.ndarray
    seeds: np.ndarray
    evaluated: Evaluated


class Search:
    """Searches a batch of positions, move after move.

    Attributes:
        forest: the trees of the last search.
        roots: their `[B]` roots.
    """

    def __init__(self, model: TrueModel, max_outcomes: int, max_depth: int | None = None) -> None:
        """An edge keeps `max_outcomes` children that go on. With 1, every step is certain."""
        self._model, self._max_outcomes, self._max_depth = model, max_outcomes, max_depth or 2**31
        self._played: np.ndarray | None = None

    def play(self, actions: np.ndarray) -> None:
        """Keeps the subtree of each row's move for the next search. -1 keeps none."""
        self._played = self.forest.children(np.where(actions < 0, NONE, self.roots), actions)

    def run(self, roots: Roots, rule: Rule, simulations: int, in_waves: bool = False) -> Result:
        """Adds simulations to each tree, or stops early where the root's value is proven.

        `in_waves` lets pUCT run many at once in a new tree whose steps have all been certain.
        """
        self._plant(roots)
        forest, self._rule = self.forest, rule
        forest.reserve(len(self.roots) * simulations)
        trees, fresh = np.arange(len(self.roots)), np.zeros_like(roots.evaluated.logits)
        rule.begin(forest.read(self.roots, trees), simulations)
        done, self._is_certain = np.zeros_like(trees), np.ones(len(trees), bool)
        for simulation in range(simulations):
            if not (goes_on := ~forest.exact[self.roots] & (done < simulations)).any():
                break
            if in_waves and isinstance(rule, Puct):
                counts = waves.sizes(done, simulations) * (goes_on & self._is_certain)
                if (has_wave := counts > 1).any():
                    done += self._send_wave(rule, counts * has_wave)
                goes_on &= ~has_wave
            if len(live := trees[goes_on]):
                actions = rule.at_root(forest.read(self.roots, trees), fresh, simulation)[live]
                fresh[live, actions] += 1
                done += goes_on
                self._choose(self.roots[live], actions, live)
                self._back_up(self._descend(live), live)
        return self._conclude(fresh)

    def _plant(self, roots: Roots) -> None:
        """A root is the child that looks like the real position, if there is one, or else new."""
        kept = np.zeros(len(roots.keys), np.intp)
        if self._played is None:
            self.forest, self._has_chance = Forest(roots.evaluated), np.zeros(len(kept), bool)
        else:
            played, self._played = self._played, None
            alike = (self.forest.key[played] == roots.keys[:, None]) & ~self.forest.ended[played]
            kept = self.forest.keep_subtrees((played * alike).max(1))
        forest, new = self.forest, np.flatnonzero(kept == NONE)
        forest.reserve(len(new))
        kept[new] = forest.add([None] * len(new), roots.keys[new], roots.seeds[new])
        forest.describe(kept[new], Evaluated(*(part[new] for part in roots.evaluated)))
        # An imagined state may differ from the real one in ways that do not show.
        forest.state[kept] = np.fromiter(roots.states, object, len(kept))
        forest.logits[kept], forest.seed[kept] = roots.evaluated.logits, roots.seeds
        self.roots = kept

    def _send_wave(self, rule: Puct, counts: np.ndarray) -> np.ndarray:
        """Of `[B]` walkers. Returns how many simulations each tree has gained."""
        wave = waves.walk(self.forest, rule, self.roots, counts, self._max_depth)
        self._back_up(self._expand(wave), wave.trees)
        return np.bincount(wave.trees, minlength=len(counts))

    def _choose(self, nodes: np.ndarray, actions: np.ndarray, trees: np.ndarray) -> None:
        """Notes where the next simulation goes, so that a descent only follows `hop`."""
        forest, edges = self.forest, (nodes, actions)
        known = forest.certain[edges]
        if not known.all():
            # Until a tree has seen two outcomes of one step, it looks for them ever more rarely.
            rested = forest.draws[edges] > np.log2(forest.visits[edges] + 1)
            known |= rested & ~self._has_chance[trees]
        forest.choice[nodes] = actions
        forest.hop[nodes] = np.where(known & ~forest.exact[nodes], forest.child[edges], nodes)

    def _descend(self, trees: np.ndarray) -> np.ndarray:
        """`[depth, N]` the nodes of one simulation in each tree. A row repeats where it waits."""
        forest, first_new = self.forest, self.forest.size
        at, depth = self.roots[trees], np.zeros(len(trees), int)
        path, unseen = [at], []
        while True:
            while (moves := ((hop := forest.hop[at]) != at) & (depth < self._max_depth)).any():
                at, depth = np.where(moves, hop, at), depth + moves
                path.append(at)
            stops = forest.ended[at] | forest.exact[at] | (depth >= self._max_depth)
            if not len(rows := np.flatnonzero((at < first_new) & ~stops)):
                break
            at = at.copy()
            at[rows], outcomes = self._draw(at[rows], forest.choice[at[rows]], trees[rows])
            depth[rows] += 1
            path.append(at)
            if len(new := np.flatnonzero((at[rows] >= first_new) & ~outcomes.terminated)):
                unseen.append((outcomes.seen, new, at[rows[new]]))
        if unseen:
            evaluated = self._model.evaluate([part[:2] for part in unseen])
            forest.describe(np.concatenate([part[2] for part in unseen]), evaluated)
        return np.array(path)

    def _expand(self, wave: waves.Wave) -> np.ndarray:
        """A wave's path, which goes on to a new node wherever it has stopped at a new edge."""
        leaves = wave.path[-1].copy()
        if len(rows := np.flatnonzero(wave.at_new_edge)):
            leaves[rows], outcomes = self._draw(leaves[rows], wave.actions[rows], wave.trees[rows])
            if len(new := np.flatnonzero(~outcomes.terminated)):
                evaluated = self._model.evaluate([(outcomes.seen, new)])
                self.forest.describe(leaves[rows[new]], evaluated)
        return np.vstack([wave.path, leaves])

    def _draw(
        self, nodes: np.ndarray, actions: np.ndarray, trees: np.ndarray
    ) -> tuple[np.ndarray, Outcomes]:
        """Steps the model once along each edge, and returns the children that this leads to."""
        forest, edges = self.forest, (nodes, actions)
        draws = forest.draws[edges]
        # A root's actions meet the same luck, which cancels when they are compared. Below it no two
        # steps may, or one action's result would tell the search what another will bring.
        numbers = np.where(nodes == self.roots[trees], draws, forest.draws[nodes].sum(1))
        numbers = numbers.astype(np.uint64)
        drawn = self._model.step(
            forest.state[nodes], forest.actions[edges], forest.seed[nodes], numbers
        )
        forest.draws[edges] += 1
        forest.certain[edges] = certain = drawn.certain | (self._max_outcomes == 1)
        self._is_certain[trees[~certain]] = False
        keys = np.where(drawn.terminated, _TERMINAL_KEY, drawn.keys)
        children, stand_in = np.zeros(len(nodes), np.intp), np.zeros(len(nodes), bool)
        if draws.any():
            children, stand_in = self._match(forest.children(*edges), keys)
            differs = stand_in | (children == NONE) | (forest.reward[children] != drawn.reward)
            self._has_chance[trees] |= (draws > 0) & differs
        new = np.flatnonzero(children == NONE)
        seeds = (forest.seed[nodes[new]] + numbers[new] + np.uint64(1)) * _GOLDEN
        states = [drawn.states[row] for row in new.tolist()]
        children[new] = added = forest.add(states, keys[new], seeds ^ (seeds >> np.uint64(29)))
        forest.attach(added, nodes[new], actions[new])
        forest.ended[added] = (drawn.terminated | drawn.truncated)[new]
        forest.exact[added], forest.discount[added] = drawn.terminated[new], drawn.discount[new]
        forest.reward[children] = drawn.reward
        return children, drawn

    def _match(self, children: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The child with each key, or `NONE`; and whether another child stands in for it.

        That happens once an edge is full, and falls to the least visited. The reward that was
        drawn still counts, so its mean stays right.
        """
        forest = self.forest
        found = (children * (forest.key[children] == keys[:, None])).max(1)
        goes_on = (children != NONE) & (forest.key[children] != _TERMINAL_KEY)
        full = (found == NONE) & (keys != _TERMINAL_KEY) & (goes_on.sum(1) >= self._max_outcomes)
        least = np.where(goes_on, forest.arrivals[children], np.inf).argmin(1)
        return np.where(full, children[np.arange(len(keys)), least], found), full

    def _back_up(self, path: np.ndarray, trees: np.ndarray) -> None:
        forest, moved = self.forest, path[1:] != path[:-1]
        rewards = forest.reward[path[1:]] * moved
        discounts = np.where(moved, forest.discount[path[1:]], 1)
        returns, leaves = np.empty(moved.shape), path[-1]
        following = forest.value[leaves]
        for level in reversed(range(len(returns))):
            following = returns[level] = rewards[level] + discounts[level] * following
        children, trees = path[1:][moved], trees[np.nonzero(moved)[1]]
        returns = returns[moved]
        counts: Any = 1
        if len(set(path[0].tolist())) < path.shape[1]:  # The walkers of a wave share nodes.
            children, first, groups = np.unique(children, return_index=True, return_inverse=True)
            returns, counts, trees = np.bincount(groups, returns), np.bincount(groups), trees[first]
        edges = forest.parent[children], forest.via[children]
        forest.arrivals[children] += counts
        forest.visits[edges] += counts
        forest.q[edges] += (returns - counts * forest.q[edges]) / forest.visits[edges]
        self._prove(leaves[forest.exact[leaves]])
        # Only nodes on the path have new statistics, and so a new choice.
        goes_on = ~forest.ended[children]
        nodes, trees = children[goes_on], trees[goes_on]
        self._choose(nodes, self._rule.below_root(forest.read(nodes, trees)), trees)

    def _prove(self, nodes: np.ndarray) -> None:
        """Passes exact values up certain edges (Winands et al., 2008)."""
        forest = self.forest
        while len(nodes := nodes[forest.certain[forest.parent[nodes], forest.via[nodes]]]):
            parents, edges = forest.parent[nodes], (forest.parent[nodes], forest.via[nodes])
            forest.q[edges] = forest.reward[nodes] + forest.discount[nodes] * forest.value[nodes]
            forest.proven[edges] = True
            proven = forest.proven[parents]
            values = np.where(proven, forest.q[parents], -np.inf).max(1)
            settled = (proven | (forest.logits[parents] == -np.inf)).all(1)
            settled |= self._model.only_wins_pay & (values > 0)
            nodes = parents[settled]
            forest.exact[nodes], forest.value[nodes] = True, values[settled]

    def _conclude(self, fresh: np.ndarray) -> Result:
        forest, roots = self.forest, self.forest.read(self.roots, np.arange(len(self.roots)))
        proven, exact = forest.proven[self.roots], forest.exact[self.roots, None]
        lost = proven & (roots.q < 0) & self._model.only_wins_pay
        allowed = np.where(
            exact, proven & (roots.q >= roots.value), ~lost & (roots.logits > -np.inf)
        )
        action, weights = self._rule.conclude(roots, fresh, allowed)
        # The search's value is that of its own policy, without the moves that it only tried.
        tried = weights * (roots.visits > 0) + 1e-12 * roots.visits
        value = (tried * roots.q).sum(1) / tried.sum(1)
        visits = roots.visits.astype(np.int32)
        return Result(action.astype(np.int32), weights.astype(np.float32), visits, roots.q, value)
