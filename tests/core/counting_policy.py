"""A policy with no network, for tests of the code that drives one."""

import numpy as np

from muzero_tf.core.contract import Decision, Policy


class CountingPolicy(Policy):
    """Draws a legal action from its seed. Its memory counts the steps of the episode."""

    def __init__(self):
        self.weights = None
        self.calls = []

    def set_weights(self, weights):
        self.weights = weights

    def initial_memory(self, batch_size):
        return (np.zeros(batch_size, int),)

    def step(self, observation, legal_actions, memory, seed, *, explore, env_steps=0):
        (count,) = memory
        self.calls.append(
            {
                "observation": observation[0],
                "count": count,
                "seed": tuple(seed),
                "explore": explore,
                "env_steps": env_steps,
            }
        )
        scores = 1 + np.random.default_rng(seed).random(legal_actions.shape)
        action = np.argmax(scores * legal_actions, axis=1)
        return Decision(action, (count + 1,), {"count": count}, {"actor/count": count})

    def value(self, observation, legal_actions, memory):
        raise NotImplementedError

    def serve(self, observation, legal_actions, memory, seed):
        raise NotImplementedError
