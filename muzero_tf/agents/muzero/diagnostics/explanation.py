"""What the model believes along an episode, and the tree that its search grows."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf import search, seeding
from muzero_tf.agents.muzero.algorithm import MuZero
from muzero_tf.agents.muzero.mcts import SearchSettings
from muzero_tf.agents.muzero.model import LearnedModel, Model
from muzero_tf.core.acting.history import History, recall, remember
from muzero_tf.envs.vector.recording import Recording

_IMAGINED_STEPS = 20


@dataclasses.dataclass
class TreeNode:
    """A node, and the edge into it. `returns` holds that of each simulation along the edge."""

    value: float
    action: Any = None
    reward: float = 0.0
    discount: float = 1.0
    parent: "TreeNode | None" = None
    children: dict[bytes, "TreeNode"] = dataclasses.field(default_factory=dict)
    returns: list[float] = dataclasses.field(default_factory=list)


class Beliefs(NamedTuple):
    """By step of an episode. Each number is for the player who moves then.

    Attributes:
        rewards: what was paid.
        predicted_rewards: what the model expected of the action.
        returns: the discounted sum of the real rewards, and past a time limit the last value.
        values: the value network's estimate.
        imagined_rewards: from one step on, the model's when it sees only the actions.
        imagined_values: likewise.
    """

    rewards: np.ndarray
    predicted_rewards: np.ndarray
    returns: np.ndarray
    values: np.ndarray
    imagined_rewards: np.ndarray
    imagined_values: np.ndarray


def histories(episode: Recording, memory: tuple[np.ndarray, ...]) -> list[History]:
    """What the networks see in each state, as batches of one."""
    seen = []
    for state, action in zip(episode.states, [*episode.actions, None], strict=True):
        seen.append(recall(tuple(tf.constant(leaf[None]) for leaf in state.observation), memory))
        if action is not None:
            memory = remember(seen[-1], tf.constant(action[None]))
    return seen


def beliefs(model: LearnedModel, episode: Recording, seen: list[History], at: int) -> Beliefs:
    """Compares the model with an episode. Imagination starts at step `at`."""
    start = model.initial_inference(tf.nest.map_structure(lambda *x: tf.concat(x, 0), *seen))
    actions, values = tf.constant(np.array(episode.actions)), start.value.numpy()
    predicted = model.recurrent_inference(_rows(start.state, slice(-1)), actions).reward.numpy()
    rewards, returns = np.array([state.reward for state in episode.states[1:]]), []
    later = 0.0 if episode.states[-1].terminated else values[-1]
    for t in reversed(range(len(rewards))):
        sign = 1 if episode.states[t].to_play == episode.states[t + 1].to_play else -1
        returns.append(later := rewards[t] + sign * model.discount * later)
    state, value, imagined = _rows(start.state, slice(at, at + 1)), values[at], []
    for action in actions[at : at + _IMAGINED_STEPS]:
        step = model.recurrent_inference(state, action[None])
        imagined.append((step.reward.numpy()[0], value))
        state, value = step.state, step.value.numpy()[0]
    return Beliefs(rewards, predicted, np.array(returns[::-1]), values[:-1], *np.array(imagined).T)


def search_tree(
    algorithm: MuZero, watched: Model, history: History, legal_actions: np.ndarray
) -> tuple[TreeNode, np.ndarray]:
    """The root of the tree that a greedy search grows, and the action that it picks."""
    model, seed = _RecordingModel(watched), tf.constant(seeding.greedy_seed())
    settings = SearchSettings(algorithm.config.greedy_simulations, seed)
    result, _ = algorithm.plan(model, history, tf.constant(legal_actions[None]), settings)
    return model.nodes[0], result.action.numpy()[0]


def _rows(state: Any, rows: slice) -> Any:
    return tf.nest.map_structure(lambda x: x[rows], state)


class _RecordingModel:
    """A `Model` that notes each node of an eager search. Each state carries its node's number."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.nodes: list[TreeNode] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)  # An extension may ask more of its own kind of model.

    def initial_inference(self, history: History) -> search.Root:
        start = self._model.initial_inference(history)
        self.nodes.append(TreeNode(float(start.value[0])))
        return start._replace(state=(start.state, tf.constant([0])))

    def recurrent_inference(self, state: Any, action: tf.Tensor) -> search.Step:
        hidden, number = state
        step, taken = self._model.recurrent_inference(hidden, action), action.numpy()[0]
        value, reward, discount = (float(x[0]) for x in (step.value, step.reward, step.discount))
        parent = self.nodes[int(number[0])]
        # At the depth limit, an edge is expanded again.
        node = parent.children.setdefault(
            taken.tobytes(), TreeNode(value, taken, reward, discount, parent)
        )
        self.nodes.append(node)
        while node.parent is not None:
            node.returns.append(value := node.reward + node.discount * value)
            node = node.parent
        return step._replace(state=(step.state, tf.constant([len(self.nodes) - 1])))
