"""The tree that a search grows, as Python objects. The compiled search keeps only arrays."""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf

from muzero_tf import search, seeding
from muzero_tf.agents.muzero.algorithm import MuZero
from muzero_tf.agents.muzero.mcts import SearchSettings
from muzero_tf.core.acting.history import History


@dataclasses.dataclass(eq=False)
class TreeNode:
    """A node, and the edge into it.

    Attributes:
        action: that of the edge. Below a chance node, it is the outcome's code.
        odds: for a chance node, `[C]` sigma. Otherwise None.
        value: the model's v. For a chance node, its `[C]` Q given each outcome.
    """

    value: Any
    action: Any = None
    reward: float = 0.0
    discount: float = 1.0
    odds: np.ndarray | None = None
    parent: "TreeNode | None" = None
    children: dict[bytes, "TreeNode"] = dataclasses.field(default_factory=dict)
    visits: int = 0

    @property
    def q(self) -> float:
        """The edge's Q, as the search works it out."""
        children = self.children.values()
        if self.odds is not None:
            found = sum(self.odds[x.action] * (x.q - self.value[x.action]) for x in children)
            return float(self.odds @ self.value + found)
        total = self.value + sum(x.visits * x.q for x in children)
        return self.reward + self.discount * total / (1 + sum(x.visits for x in children))


def search_tree(
    algorithm: MuZero, watched: Any, history: History, legal_actions: np.ndarray
) -> tuple[TreeNode, np.ndarray]:
    """The root of the tree that a greedy search grows, and the action that it picks."""
    model, seed = _RecordingModel(watched), tf.constant(seeding.greedy_seed())
    settings = SearchSettings(algorithm.config.greedy_simulations, seed)
    result, _ = algorithm.plan(model, history, tf.constant(legal_actions[None]), settings)
    return model.nodes[0], result.action.numpy()[0]


class _RecordingModel:
    """A `Model` that notes each node of an eager search. Each state carries its node's number."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.nodes: list[TreeNode] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)  # An extension may ask more of its own kind of model.

    def initial_inference(self, history: History) -> search.Root:
        start = self._model.initial_inference(history)
        self.nodes.append(TreeNode(float(start.value[0])))
        return start._replace(state=(start.state, tf.constant([0])))

    def recurrent_inference(self, state: Any, action: tf.Tensor) -> search.Step:
        return self._noted(self._model.recurrent_inference(state[0], action), state[1], action)

    def afterstate_inference(self, state: Any, action: tf.Tensor) -> search.Afterstate:
        afterstate = self._model.afterstate_inference(state[0], action)
        odds = tf.nn.softmax(afterstate.chance_logits).numpy()[0]
        node = TreeNode(afterstate.value.numpy()[0] + np.zeros_like(odds), odds=odds)
        return afterstate._replace(state=(afterstate.state, self._add(node, state[1], action)))

    def chance_inference(self, afterstate: Any, code: tf.Tensor) -> search.Step:
        return self._noted(self._model.chance_inference(afterstate[0], code), afterstate[1], code)

    def _noted(self, step: search.Step, parent: tf.Tensor, action: tf.Tensor) -> search.Step:
        value, reward, discount = (float(x[0]) for x in (step.value, step.reward, step.discount))
        number = self._add(TreeNode(value, reward=reward, discount=discount), parent, action)
        node = self.nodes[-1]
        while node.parent is not None:
            node.visits, node = node.visits + 1, node.parent
        return step._replace(state=(step.state, number))

    def _add(self, node: TreeNode, parent: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """Returns its number. A chance node, or one at the depth limit, may be there already."""
        node.action, node.parent = action.numpy()[0], self.nodes[int(parent[0])]
        self.nodes.append(node.parent.children.setdefault(node.action.tobytes(), node))
        return tf.constant([len(self.nodes) - 1])
