"""The trees of a batch, in arrays that have a row for each node."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from muzero_tf.search.simulator.records import Evaluated

NONE = 0  # The row that stands for no node.
_LINKS = ("parent", "sibling", "child", "hop")


class Nodes(NamedTuple):
    """`[N, A]` statistics of N nodes, their `[N, 1]` values, and the `[N]` trees that hold them."""

    logits: np.ndarray
    visits: np.ndarray
    q: np.ndarray
    value: np.ndarray
    tree: np.ndarray


class Forest:
    """Nodes of any number of trees. An edge is a node and an action, and may have several children.

    Attributes:
        size: the rows in use.
        state: the model's state.
        key: equal for outcomes that look alike.
        seed: the random numbers of the steps from here.
        parent, via: the edge that leads here.
        sibling: that edge's next child.
        reward, discount: those of the step into the node, in its latest draw.
        value: the network's, until the node is `exact`.
        arrivals: the simulations that came here.
        ended: whether the episode ends here.
        exact: whether `value` is proven.
        choice: the action that the next simulation takes from here.
        hop: the child that it then reaches. It is the node itself if the model must be asked.
        logits, actions: as in `Evaluated`.
        child: by action, the newest child.
        visits, q: by action, the simulations and their mean return.
        draws: by action, the steps of the model.
        certain: by action, whether there is known to be one outcome.
        proven: by action, whether `q` is exact.
    """

    def __init__(self, like: Evaluated) -> None:
        by_action = (1, like.logits.shape[1])
        self.size = 1
        self.state = np.empty(1, object)
        self.key, self.seed = np.zeros(1, np.int64), np.zeros(1, np.uint64)
        self.parent, self.via, self.sibling, self.choice, self.hop = np.zeros((5, 1), np.intp)
        self.reward, self.discount, self.value, self.arrivals = np.zeros((4, 1))
        self.ended, self.exact = np.zeros((2, 1), bool)
        self.actions = np.zeros((1, *like.actions.shape[1:]), like.actions.dtype)
        self.child = np.zeros(by_action, np.int32)
        self.logits, self.visits, self.draws = np.zeros((3, *by_action), np.float32)
        self.q = np.zeros(by_action)  # Values can be large, and their differences small.
        self.certain, self.proven = np.zeros((2, *by_action), bool)

    def reserve(self, count: int) -> None:
        """Makes room for that many more nodes."""
        self._take_rows(np.arange(self.size), count)

    def add(self, states: Sequence[Any], keys: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """New nodes, which are yet to be evaluated."""
        nodes = np.arange(self.size, self.size + len(keys))
        self.size += len(keys)
        self.state[nodes] = np.fromiter(states, object, len(keys))
        self.key[nodes], self.seed[nodes], self.hop[nodes] = keys, seeds, nodes
        return nodes

    def attach(self, nodes: np.ndarray, parents: np.ndarray, actions: np.ndarray) -> None:
        """Makes each node a child of its edge."""
        self.parent[nodes], self.via[nodes] = parents, actions
        self.sibling[nodes] = self.child[parents, actions]
        self.child[parents, actions] = nodes

    def describe(self, nodes: np.ndarray, evaluated: Evaluated) -> None:
        """Stores what the network says."""
        self.logits[nodes], self.value[nodes], self.actions[nodes] = evaluated

    def read(self, nodes: np.ndarray, trees: np.ndarray) -> Nodes:
        """What a rule chooses by."""
        values = self.value[nodes, None]
        return Nodes(self.logits[nodes], self.visits[nodes], self.q[nodes], values, trees)

    def children(self, parents: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """`[N, at least 1]` of each edge, padded with `NONE`."""
        found = [self.child[parents, actions]]
        while (following := self.sibling[found[-1]]).any():
            found.append(following)
        return np.stack(found, axis=1)

    def line(self, node: int, action: int, most: int) -> list[tuple[np.ndarray, float]]:
        """That action, and then the most visited ones, each with its commonest outcome's reward."""
        line: list[tuple[np.ndarray, float]] = []
        while len(line) < most and self.visits[node, action]:
            (children,) = self.children(np.array([node]), np.array([action]))
            child = children[self.arrivals[children].argmax()]
            line.append((self.actions[node, action], self.reward[child]))
            proven = self.proven[child] & (self.q[child] >= self.value[child]) & self.exact[child]
            node, action = child, (proven if proven.any() else self.visits[child]).argmax()
        return line

    def keep_subtrees(self, roots: np.ndarray) -> np.ndarray:
        """Drops every node that is not below one of these, and returns their new rows."""
        kept = np.zeros(self.size, bool)
        kept[roots] = True
        kept[NONE] = False
        while (below := kept[self.parent[: self.size]] & ~kept).any():
            kept |= below
        rows = np.append(NONE, np.flatnonzero(kept))
        renumbered = np.zeros(self.size, np.int32)
        renumbered[rows] = np.arange(len(rows))
        self._take_rows(rows, 0)
        for name in _LINKS:
            getattr(self, name)[:] = renumbered[getattr(self, name)]
        return renumbered[roots].astype(np.intp)

    def _take_rows(self, rows: np.ndarray, spare: int) -> None:
        for name, array in vars(self).items():
            if isinstance(array, np.ndarray):
                blank = np.zeros((spare, *array.shape[1:]), array.dtype)
                setattr(self, name, np.concatenate([array[rows], blank]))
        self.size = len(rows)
