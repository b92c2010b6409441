"""What `--explain` draws of a lookahead agent, in the forms that it draws MuZero's in."""

import numpy as np

from muzero_tf.agents.lookahead.policy import LookaheadPolicy
from muzero_tf.envs import entries
from muzero_tf.envs.limits import UNBOUNDED
from muzero_tf.envs.vector.recording import Recording
from muzero_tf.inference.acting.forecast import Forecaster
from muzero_tf.inference.acting.foresight import Foresight, Future
from muzero_tf.inference.scoring import explanation
from muzero_tf.replay.buffer import ReplayBuffer
from muzero_tf.reporting.model_plots import Beliefs, Trace, TreeNode

_MOST_LINES = 12


def explain(
    policy: LookaheadPolicy, episode: Recording, at: int
) -> tuple[TreeNode, np.ndarray, Beliefs]:
    """The plan at step `at` as a tree, its move, and the model against the episode."""
    foresight, seen = Foresight(policy), explanation.states_seen(policy, episode)
    values = np.array([policy.value(*each)[0] for each in seen])
    predicted = [
        Future(foresight, observation, memory).step(action).reward
        for (observation, _, memory), action in zip(seen, episode.actions, strict=False)
    ]
    future, value, imagined = Future(foresight, *seen[at][::2]), values[at], []
    for action in episode.actions[
        at : at + (explanation.IMAGINED_STEPS if policy.config.members else 1)
    ]:
        expected = future.step(action)
        imagined.append((expected.reward, value))
        value = expected.value
    beliefs = explanation.against_episode(
        episode, policy.config.discount, np.array(predicted), values, imagined
    )
    observation, legal, memory = seen[at]
    return *_tree(foresight, observation, legal, memory, float(values[at])), beliefs


def forecasts(
    policy: LookaheadPolicy, replay: ReplayBuffer, episode: Recording, at: int
) -> list[Trace]:
    """Each entry's forecast from step `at`, beside what happened. Those with limits come first."""
    leaves, (observation, _, memory) = (
        policy.spec.leaves,
        explanation.states_seen(policy, episode)[at],
    )
    actions = np.array(episode.actions[at : at + explanation.IMAGINED_STEPS])
    bands = Forecaster(Foresight(policy), replay).bands(observation, memory, actions)
    states = episode.states[at : at + len(actions) + 1]
    real = np.concatenate([entries.flat(leaves, state.observation) for state in states])
    bounds = np.array(policy.limits)[:, 0] if policy.limits else np.full((2, real.shape[1]), np.inf)
    names = [name for leaf in policy.spec.own_leaves for name in entries.names(leaf)]
    offsets, traces = entries.offsets(leaves), []
    for i, name in enumerate(names):
        happened, mean, low, high = (
            x[:, i] + offsets[i] for x in (real, bands.mean, bands.low, bands.high)
        )
        limits = [x + offsets[i] for x in bounds[:, i] if abs(x) < UNBOUNDED / 2]
        traces.append(Trace(name, happened, mean, low, high, limits))
    return sorted(traces, key=lambda trace: not trace.limits)


def _tree(
    foresight: Foresight, observation: tuple, legal: np.ndarray, memory: tuple, value: float
) -> tuple[TreeNode, np.ndarray]:
    """A branch for the first move of each of the best lines. The chosen one goes on as expected."""
    policy, lines, root = (
        foresight.policy,
        foresight.lines(observation, legal, memory),
        TreeNode(value),
    )
    discount = max(policy.config.discount, 1e-3)

    def add(parent: TreeNode, action: np.ndarray, reward: float, q: float) -> TreeNode:
        node = TreeNode((q - reward) / discount, action, reward, discount, parent=parent)
        node.visits = policy.planner.rollouts.draws
        return parent.children.setdefault(action.tobytes(), node)

    node, q = root, lines.value
    for action, reward, _ in foresight.line(observation, memory, lines.action)[
        : max(policy.horizon, 1)
    ]:
        node = add(node, action, reward, q)
        q = node.value
    for i in [i for i in np.argsort(-lines.values) if lines.usable[i]][:_MOST_LINES]:
        action = lines.first_actions[i]
        add(
            root,
            action,
            Future(foresight, observation, memory).step(action).reward,
            lines.values[i],
        )
    return root, lines.action
