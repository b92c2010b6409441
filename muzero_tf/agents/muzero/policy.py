"""Acting: one XLA program encodes a batch of observations, searches and picks the moves."""

import copy
import functools

import tensorflow as tf

from muzero_tf import search, seeding
from muzero_tf.agents.muzero import mcts
from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.model import LearnedModel
from muzero_tf.compat.tracing import Compiled
from muzero_tf.core.acting.history import History, Tensors, recall, remember
from muzero_tf.core.acting.network_policy import NetworkPolicy, StepInputs
from muzero_tf.core.contract import Decision, Policy, Served
from muzero_tf.envs import features
from muzero_tf.envs.spec import EnvSpec


class MuZeroPolicy(NetworkPolicy):
    """One move of the pseudocode's `play_game`, in every environment of a batch."""

    searches = True  # Otherwise it takes the policy's likeliest legal action.

    def __init__(
        self, config: PaperConfig, spec: EnvSpec, model: LearnedModel, planner: mcts.Planner
    ) -> None:
        super().__init__(model, spec, config)
        self.config, self.model, self.planner = config, model, planner
        if config.greedy_simulations != config.num_simulations:
            greedy = functools.partial(self._step, simulations=config.greedy_simulations)
            self._compiled_steps[False] = Compiled(greedy)

    def _step(self, inputs: StepInputs, simulations: int = 0) -> Decision:
        observation, legal_actions, memory, seed, explore, env_steps = inputs
        config, history = self.config, recall(observation, memory)
        boldness = explore * mcts.visit_softmax_temperature(config, env_steps)
        settings = mcts.SearchSettings(
            simulations or config.num_simulations, seed, explore, boldness
        )
        result, candidates = self._plan(history, legal_actions, settings)
        recorded = {"policy": result.action_weights, "candidates": candidates}
        visits = tf.cast(result.visit_counts, tf.float32) / settings.simulations
        logged = {
            "actor/visit_entropy": -tf.reduce_sum(tf.math.xlogy(visits, visits), axis=-1),
            "actor/temperature": boldness * config.temperature,
        }
        recorded = {name: x for name, x in recorded.items() if tf.is_tensor(x)}
        return Decision(
            result.action, remember(history, result.action, self.gru), recorded, logged, result
        )

    def serve(
        self, observation: Tensors, legal_actions: tf.Tensor, memory: Tensors, seed: tf.Tensor
    ) -> Served:
        """The search's action and policy, and the network's value."""
        history = recall(observation, memory)
        settings = mcts.SearchSettings(self.config.greedy_simulations, seed)
        result = self._plan(history, legal_actions, settings).result
        policy = None if self.spec.action_vector else result.action_weights
        value = self._value(observation, legal_actions, memory)
        return Served(result.action, value, policy, remember(history, result.action, self.gru))

    def sample(
        self, observation: Tensors, legal_actions: tf.Tensor, memory: Tensors, noise: tf.Tensor
    ) -> Served:
        """A Discrete action is drawn from the search's policy, and a vector from the network's."""
        history, weights = recall(observation, memory), None
        root = self.model.initial_inference(history)
        if not self.spec.action_vector:
            weights = self.serve(observation, legal_actions, memory, seeding.greedy_seed()).policy
        outputs = features.masked_policy(self.spec, root.prior_logits, legal_actions)
        action = self.planner.sample(outputs, weights, noise)
        return Served(action, root.value, weights, remember(history, action, self.gru))

    def without_search(self) -> Policy:
        alone = copy.copy(self)
        alone.searches = alone.needs_simulator = False
        alone._compiled_steps = dict.fromkeys((True, False), Compiled(alone._step))
        alone._sampler = None
        return alone

    def _plan(
        self, history: History, legal: tf.Tensor, settings: mcts.SearchSettings
    ) -> mcts.Planned:
        if self.searches:
            return self.planner.plan(self.model, history, legal, settings)
        root = self.model.initial_inference(history)
        outputs = features.masked_policy(self.spec, root.prior_logits, legal)
        action, unvisited = self.planner.mode(outputs), tf.zeros_like(outputs)
        weights = tf.nn.softmax(outputs)
        return mcts.Planned(search.Result(action, weights, unvisited, unvisited, root.value))

    def _value(self, observation: Tensors, legal_actions: tf.Tensor, memory: Tensors) -> tf.Tensor:
        """The network's estimate, without a search."""
        return self.model.initial_inference(recall(observation, memory)).value
