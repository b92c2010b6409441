"""Acting: one XLA program encodes a batch of observations, searches and picks the moves."""

import functools

import numpy as np
import tensorflow as tf

from muzero_tf.agents.muzero import mcts
from muzero_tf.agents.muzero.algorithm import MuZero
from muzero_tf.agents.muzero.diagnostics import metrics
from muzero_tf.compat.tracing import Compiled
from muzero_tf.core.acting.history import Tensors, recall, remember
from muzero_tf.core.acting.network_policy import NetworkPolicy, StepInputs
from muzero_tf.core.contract import Decision, Served


class MuZeroPolicy(NetworkPolicy):
    """One move of the pseudocode's `play_game`, in every environment of a batch."""

    def __init__(self, algorithm: MuZero) -> None:
        self.algorithm = algorithm
        self._config = config = algorithm.config
        self.model = algorithm.make_model(np.random.default_rng(0))
        super().__init__(self.model, algorithm.spec, config)
        if config.greedy_simulations != config.num_simulations:
            greedy = functools.partial(self._step, simulations=config.greedy_simulations)
            self._compiled_steps[False] = Compiled(greedy)

    def serve(
        self, observation: Tensors, legal_actions: tf.Tensor, memory: Tensors, seed: tf.Tensor
    ) -> Served:
        """The search's action and policy, and the network's value."""
        history = recall(observation, memory)
        settings = mcts.SearchSettings(self._config.greedy_simulations, seed)
        result, _ = self.algorithm.plan(self.model, history, legal_actions, settings)
        policy = None if self._spec.action_vector else result.action_weights
        value = self._value(observation, legal_actions, memory)
        return Served(result.action, value, policy, remember(history, result.action))

    def _step(self, inputs: StepInputs, simulations: int = 0) -> Decision:
        observation, legal_actions, memory, seed, explore, env_steps = inputs
        config, history = self._config, recall(observation, memory)
        exploration = explore * mcts.visit_softmax_temperature(config, env_steps)
        simulations, temperature = simulations or config.num_simulations, config.temperature
        settings = mcts.SearchSettings(
            simulations, seed, explore, temperature * exploration, env_steps
        )
        result, stored = self.algorithm.plan(self.model, history, legal_actions, settings)
        action = self.algorithm.select_action(result, legal_actions, exploration, seed)
        logged = metrics.of_search(result, settings)
        return Decision(action, remember(history, action), stored, logged, result)

    def _value(self, observation: Tensors, legal_actions: tf.Tensor, memory: Tensors) -> tf.Tensor:
        """The network's estimate, without a search."""
        return self.model.initial_inference(recall(observation, memory)).value
