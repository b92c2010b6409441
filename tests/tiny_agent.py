"""Linear Q-learning in NumPy: an agent that compiles nothing, for tests of what is around it.

It has replay, a memory of the last observation, and exploring moves that follow the seed.
"""

import dataclasses

import numpy as np

from muzero_tf import seeding
from muzero_tf.core import contract
from muzero_tf.core.config import ReplayConfig
from muzero_tf.core.learning.replay_learner import columns_for
from muzero_tf.replay.buffer import ReplayBuffer, replay_bytes


@dataclasses.dataclass(frozen=True)
class Tiny(ReplayConfig):
    learning_rate: float = 0.05

    def make_agent(self, spec):
        return TinyAgent(self, spec)

    @classmethod
    def choose_recipe(cls, spec, given):
        return "none", "it has none"


def features(observation):
    rows = [np.reshape(leaf, (len(leaf), -1)) for leaf in observation]
    return np.tanh(np.concatenate([*rows, np.ones((len(rows[0]), 1))], axis=1, dtype=np.float32))


@dataclasses.dataclass(frozen=True)
class TinyAgent(contract.EnvAgent):
    config: Tiny
    spec: object

    def make_policy(self):
        return TinyPolicy()

    def make_learner(self, seed, strategy):
        return TinyLearner(self.config, self.spec, seed)

    def replay_bytes(self):
        return replay_bytes(self.config.replay_capacity, columns_for(self.spec, {}))


class TinyPolicy(contract.Policy):
    """An exploring move repeats the last one half of the time, so a lost memory shows."""

    variables = ()
    _kernel = None  # A Ray actor takes a step before it has weights.

    def set_weights(self, weights):
        self._kernel = weights["kernel"]

    def initial_memory(self, batch_size):
        return (np.zeros(batch_size, np.int32),)

    def step(self, observation, legal_actions, memory, seed, *, explore, env_steps=0):
        rng, q = np.random.default_rng(seed.astype(np.uint32)), np.zeros(legal_actions.shape)
        q += 0 if self._kernel is None else features(observation) @ self._kernel
        is_last = np.arange(q.shape[1]) == memory[0][:, None]
        q += explore * (rng.gumbel(size=q.shape) + is_last)
        action = np.where(legal_actions, q, -np.inf).argmax(axis=1).astype(np.int32)
        return contract.Decision(action, (action,), {}, {})

    def value(self, observation, legal_actions, memory):
        return (features(observation) @ self._kernel).max(axis=1)

    def serve(self, observation, legal_actions, memory, seed):
        raise NotImplementedError


class TinyLearner(contract.Learner):
    def __init__(self, config, spec, seed):
        self._config, self._rng = config, seeding.stream(seed, "replay")
        columns = columns_for(spec, {})
        self._replay = ReplayBuffer(
            config.replay_capacity, columns, alpha=1, beta=1, priority_floor=1
        )
        width = features([np.zeros((1, *leaf.shape)) for leaf in spec.leaves]).shape[1]
        self._kernel = np.zeros((width, spec.num_actions), np.float32)

    tables = property(lambda self: {"replay": self._replay.table})
    can_update = property(lambda self: self._replay.can_sample)

    def observe(self, segment):
        self._replay.add(segment)

    def update(self, env_steps):
        ids, weights, _ = self._replay.sample(self._config.batch_size, self._rng)
        slots, columns = self._replay.follow(ids, 1)[0], self._replay.table.columns
        before, after = (features(self._replay.observe(x, 0)[0]) for x in slots)
        action, reward, ended = (columns[x][slots[0]] for x in ("action", "reward", "terminated"))
        target = reward + self._config.discount * ~ended * (after @ self._kernel).max(axis=1)
        errors = target - (before @ self._kernel)[np.arange(len(ids)), action]
        steps = np.eye(self._kernel.shape[1], dtype="f")[action] * (weights * errors)[:, None]
        self._kernel += self._config.learning_rate * before.T @ steps / len(ids)
        self._replay.update_priorities(ids, errors)
        return {"loss/total": np.square(errors)}

    def get_weights(self):
        return {"kernel": self._kernel.copy()}

    def histograms(self):
        return {"replay/priorities": self._replay.priorities()}

    def get_state(self):
        rng = self._rng.bit_generator.state
        return {"online": self.get_weights(), "replay": self._replay.get_state(), "rng": rng}

    def set_state(self, state):
        self._kernel, self._rng.bit_generator.state = state["online"]["kernel"].copy(), state["rng"]
        self._replay.set_state(state["replay"])
