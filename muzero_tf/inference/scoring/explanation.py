"""What the model believes along an episode."""

import numpy as np
import tensorflow as tf

from muzero_tf.agents.muzero.model import LearnedModel
from muzero_tf.core.acting.history import History
from muzero_tf.core.acting.network_policy import NetworkPolicy
from muzero_tf.core.acting.true_model import Seen
from muzero_tf.envs.vector.recording import Recording
from muzero_tf.reporting.model_plots import Beliefs

IMAGINED_STEPS = 20


def states_seen(policy: NetworkPolicy, episode: Recording) -> list[Seen]:
    """What the policy is shown in each state, as batches of one."""
    seen, memory = [], policy.initial_memory(1)
    for state, action in zip(episode.states, [*episode.actions, None], strict=True):
        observation = tuple(x[None] for x in state.observation)
        seen.append(Seen(observation, state.legal_actions[None], memory))
        if action is not None:
            memory = policy.memory_after(observation, memory, action[None])
    return seen


def beliefs(model: LearnedModel, episode: Recording, seen: list[History], at: int) -> Beliefs:
    """Compares the model with an episode. Imagination starts at step `at`."""
    start = model.initial_inference(tf.nest.map_structure(lambda *x: tf.concat(x, 0), *seen))
    actions, values = tf.constant(np.array(episode.actions)), start.value.numpy()
    predicted = model.recurrent_inference(start.state[:-1], actions).reward.numpy()
    state, value, imagined = start.state[at : at + 1], values[at], []
    for action in actions[at : at + IMAGINED_STEPS]:
        step = model.recurrent_inference(state, action[None])
        imagined.append((step.reward.numpy()[0], value))
        state, value = step.state, step.value.numpy()[0]
    return against_episode(episode, model.discount, predicted, values, imagined)


def against_episode(
    episode: Recording, discount: float, predicted: np.ndarray, values: np.ndarray, imagined: list
) -> Beliefs:
    """Takes each step's predicted reward, each state's value, and imagined pairs of the two."""
    rewards, returns = np.array([state.reward for state in episode.states[1:]]), []
    later = 0.0 if episode.states[-1].terminated else values[-1]
    for t in reversed(range(len(rewards))):
        sign = 1 if episode.states[t].to_play == episode.states[t + 1].to_play else -1
        returns.append(later := rewards[t] + sign * discount * later)
    return Beliefs(rewards, predicted, np.array(returns[::-1]), values[:-1], *np.array(imagined).T)
