"""The part of a policy that holds a network's weights, remembers past frames and gives values."""

import abc
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from muzero_tf.compat.tracing import Compiled, traced
from muzero_tf.core.acting.history import Tensors, blank_memory, recall, remember
from muzero_tf.core.config import EnvAgentConfig
from muzero_tf.core.contract import Decision, Policy
from muzero_tf.envs.spaces import Observation
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks.weights import VariableSet, Weights


class StepInputs(NamedTuple):
    """The arguments of `Policy.step`, in the graph. `explore` is 0 or 1."""

    observation: Tensors
    legal_actions: tf.Tensor
    memory: Tensors
    seed: tf.Tensor
    explore: tf.Tensor
    env_steps: tf.Tensor


class NetworkPolicy(Policy):
    """Its memory is the last `history` frames of each leaf, the actions, and then any belief."""

    def __init__(self, network: keras.Model, spec: EnvSpec, config: EnvAgentConfig) -> None:
        self.spec, self._settings, self.gru = spec, config, getattr(network, "memory", None)
        self.value_offset = config.value_offset
        self._variables = VariableSet(network.weights)
        self.variables = [variable.value for variable in network.variables]
        self._weights: Weights | None = None
        # By `explore`. That is also a tensor, so that one program can serve both.
        self._compiled_steps = dict.fromkeys((True, False), Compiled(self._step))
        self._compiled_value = Compiled(self._value)
        self._sampler: Sampler | None = None
        self._remember = traced(
            lambda seen, memory, action: remember(recall(seen, memory), action, self.gru),
            reduce_retracing=True,
        )

    def sampler(self) -> "Sampler":
        self._sampler = self._sampler or Sampler(self, self.spec)
        return self._sampler

    def set_weights(self, weights: Weights) -> None:
        if weights is not self._weights:
            self._variables.write(weights)
            self._weights = weights

    def initial_memory(self, batch_size: int) -> tuple[np.ndarray, ...]:
        """No past frames yet."""
        return blank_memory(self.spec, self._settings, batch_size)

    def memory_after(
        self, observation: Observation, memory: tuple[np.ndarray, ...], actions: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The memory after any number of actions that were not `step`'s own."""
        actions = np.asarray(actions, self.spec.action_dtype)
        if self.gru:
            return tuple(x.numpy() for x in self._remember(observation, memory, actions))
        pairs = zip(memory, (*observation, actions), strict=False)
        return tuple(np.concatenate([x[:, 1:], new[:, None]], 1, dtype=x.dtype) for x, new in pairs)

    def step(
        self,
        observation: Observation,
        legal_actions: np.ndarray,
        memory: tuple[np.ndarray, ...],
        seed: np.ndarray,
        *,
        explore: bool,
        env_steps: int = 0,
    ) -> Decision:
        compiled = self._compiled_steps[explore]
        scalars = np.array(explore, np.float32), np.array(env_steps, np.int64)
        decision = compiled(StepInputs(observation, legal_actions, memory, seed, *scalars))
        decision.metrics["traces/policy"] = compiled.traces
        return decision

    def value(
        self, observation: Observation, legal_actions: np.ndarray, memory: tuple[np.ndarray, ...]
    ) -> np.ndarray:
        """`_value`, compiled."""
        return self._compiled_value(observation, legal_actions, memory) + self.value_offset

    @abc.abstractmethod
    def _step(self, inputs: StepInputs) -> Decision:
        """`step`, in the graph."""

    @abc.abstractmethod
    def _value(self, observation: Tensors, legal_actions: tf.Tensor, memory: Tensors) -> tf.Tensor:
        """`[B]` values, in the graph."""


class Sampler:
    """Plays by a policy's `sample`, compiled. It adds no exploration."""

    def __init__(self, policy: Policy, spec: EnvSpec) -> None:
        self._compiled, self._noise_size = Compiled(policy.sample), spec.noise_size
        self.forget = policy.forget

    def step(
        self,
        observation: Observation,
        legal_actions: np.ndarray,
        memory: tuple[np.ndarray, ...],
        seed: np.ndarray,
        *,
        explore: bool,
        env_steps: int = 0,
    ) -> Decision:
        """As `Policy.step`."""
        rng = np.random.default_rng(seed.astype(np.uint32))
        noise = rng.random((len(legal_actions), self._noise_size), np.float32)
        served = self._compiled(observation, legal_actions, memory, noise)
        return Decision(served.action, served.memory, {}, {})

    def probabilities(
        self, observation: Observation, legal_actions: np.ndarray, memory: tuple[np.ndarray, ...]
    ) -> np.ndarray:
        """`[B, A]` those with which `step` draws Discrete actions."""
        noise = np.zeros((len(legal_actions), self._noise_size), np.float32)
        return self._compiled(observation, legal_actions, memory, noise).policy
