"""Many simulations of one tree at once, so that they share each call of NumPy and of the network.

Walkers set out from the root together. Those at one node are ranked, and each chooses as if the
ones before it had already lost there. That is virtual loss (Chaslot et al., 2008), level by level.
"""

from typing import NamedTuple

import numpy as np

from muzero_tf.search.simulator.forest import NONE, Forest
from muzero_tf.search.simulator.rules import Puct

WIDEST = 32
_SHARE = 4  # A wave adds at most one part in so many to a tree, so that it acts on fresh values.


class Wave(NamedTuple):
    """Where N walkers went.

    Attributes:
        path: `[depth, N]` their nodes. A walker that has stopped repeats its last.
        trees: `[N]` the tree of each.
        actions: `[N]` the last choice of each.
        at_new_edge: `[N]` whether the model has yet to make that move.
    """

    path: np.ndarray
    trees: np.ndarray
    actions: np.ndarray
    at_new_edge: np.ndarray


def sizes(done: np.ndarray, simulations: int) -> np.ndarray:
    """How many walkers each tree sends, after it has `done` so many simulations."""
    return np.minimum(np.minimum(done // _SHARE, WIDEST), simulations - done)


def walk(forest: Forest, rule: Puct, roots: np.ndarray, counts: np.ndarray, max_depth: int) -> Wave:
    """Every edge must have one outcome. Of the walkers that meet at a new edge, one is kept."""
    trees = np.repeat(np.arange(len(roots)), counts)
    ranks = np.arange(len(trees)) - np.repeat(np.cumsum(counts) - counts, counts)
    actions, at_new_edge = np.zeros_like(trees), np.zeros(len(trees), bool)
    path, rows = [roots[trees]], np.arange(len(trees))
    while len(rows) and len(path) <= max_depth:
        at = path[-1][rows]
        chosen, ranks[rows] = rule.spread(forest.read(at, trees[rows]), ranks[rows])
        children = forest.child[at, chosen]
        actions[rows], at_new_edge[rows] = chosen, (stays := children == NONE)
        path.append(path[-1].copy())
        path[-1][rows] = np.where(stays, at, children)
        rows = rows[~(stays | forest.ended[children] | forest.exact[children])]
    kept = ~at_new_edge | (ranks == 0)
    return Wave(np.array(path)[:, kept], trees[kept], actions[kept], at_new_edge[kept])
