"""The tree that a search grows, as Python objects. The compiled search keeps only arrays."""

from typing import Any

import numpy as np
import tensorflow as tf

from muzero_tf import search, seeding
from muzero_tf.agents.muzero.mcts import SearchSettings
from muzero_tf.agents.muzero.model import Model, SearchStep
from muzero_tf.agents.muzero.policy import MuZeroPolicy
from muzero_tf.core.acting.history import History
from muzero_tf.reporting.model_plots import TreeNode


def search_tree(
    policy: MuZeroPolicy, history: History, legal_actions: np.ndarray
) -> tuple[TreeNode, np.ndarray]:
    """The root of the tree that a greedy search grows, and the action that it picks."""
    model, seed = _RecordingModel(policy.model), tf.constant(seeding.greedy_seed())
    settings = SearchSettings(policy.config.greedy_simulations, seed)
    result, _ = policy.planner.plan(model, history, tf.constant(legal_actions[None]), settings)
    return model.nodes[0], result.action.numpy()[0]


class _RecordingModel:
    """A `Model` that notes each node of an eager search. Each state carries its node's number."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._step: Any = model.search_step()
        self.nodes: list[TreeNode] = []

    def search_step(self) -> SearchStep:
        if isinstance(self._step, search.StochasticModel):
            return self._step._replace(afterstate=self._afterstate, outcome=self._outcome)
        return self._recurrent

    def initial_inference(self, history: History) -> search.Root:
        start = self._model.initial_inference(history)
        self.nodes.append(TreeNode(float(start.value[0])))
        return start._replace(state=(start.state, tf.constant([0])))

    def _recurrent(self, state: Any, action: tf.Tensor) -> search.Step:
        return self._noted(self._step(state[0], action), state[1], action)

    def _afterstate(self, state: Any, action: tf.Tensor) -> search.Afterstate:
        afterstate = self._step.afterstate(state[0], action)
        odds = tf.nn.softmax(afterstate.chance_logits).numpy()[0]
        node = TreeNode(afterstate.value.numpy()[0] + np.zeros_like(odds), odds=odds)
        return afterstate._replace(state=(afterstate.state, self._add(node, state[1], action)))

    def _outcome(self, afterstate: Any, code: tf.Tensor) -> search.Step:
        return self._noted(self._step.outcome(afterstate[0], code), afterstate[1], code)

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
