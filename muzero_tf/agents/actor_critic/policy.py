"""Acting: a draw from the policy network, or its mode."""

import numpy as np
import tensorflow as tf

from muzero_tf.agents.actor_critic.config import ActorCriticConfig
from muzero_tf.agents.actor_critic.networks import ActorCritic, distribution
from muzero_tf.core.acting.history import Tensors, remember
from muzero_tf.core.acting.network_policy import NetworkPolicy, StepInputs
from muzero_tf.core.contract import Decision, Served
from muzero_tf.envs.spec import EnvSpec


class ActorCriticPolicy(NetworkPolicy):
    """Records its outputs, which are the behaviour policy, and the version of its weights."""

    def __init__(self, config: ActorCriticConfig, spec: EnvSpec) -> None:
        self.networks = ActorCritic(config, spec, np.random.default_rng(0))
        super().__init__(self.networks, spec, config)
        self.mixes = spec.multiplayer

    def initial_memory(self, batch_size: int) -> tuple[np.ndarray, ...]:
        """No past frames yet, and a recurrent state of zeros."""
        state = np.zeros((batch_size, self.networks.state_size), np.float32)
        return (*super().initial_memory(batch_size), state)

    def serve(
        self, observation: Tensors, legal_actions: tf.Tensor, memory: Tensors, seed: tf.Tensor
    ) -> Served:
        """The policy's mode, and the critic's estimate."""
        return self.sample(observation, legal_actions, memory, noise=None)

    def sample(
        self, observation: Tensors, legal_actions: tf.Tensor, memory: Tensors, noise: tf.Tensor
    ) -> Served:
        """The policy as it played in training. Without noise, its mode."""
        history, outputs = self.networks.step(observation, legal_actions, memory)
        policy = distribution(self.spec, outputs.policy)
        action = policy.mode() if noise is None else policy.sample_flat(noise)
        return Served(
            action,
            outputs.values[:, 0] * self.networks.reward_scale(),
            None if self.spec.action_vector else tf.nn.softmax(outputs.policy),
            (*remember(history, tf.zeros_like(action)), outputs.state),
        )

    def _step(self, inputs: StepInputs) -> Decision:
        observation, legal_actions, memory, seed, explore, _ = inputs
        history, outputs = self.networks.step(observation, legal_actions, memory)
        policy = distribution(self.spec, outputs.policy)
        # A Gaussian's draw is kept as it is, for its density. The environment gets it clipped.
        action = tf.where(explore > 0, policy.sample(policy.noise(seed)), policy.mode())
        memory = (*remember(history, tf.zeros_like(action)), outputs.state)
        version = tf.fill(action.shape[:1], self.networks.version)
        return Decision(action, memory, {"policy": outputs.policy, "version": version}, {})

    def _value(self, observation: Tensors, legal_actions: tf.Tensor, memory: Tensors) -> tf.Tensor:
        """The critic's estimate for the exploring policy."""
        return self.serve(observation, legal_actions, memory, seed=None).value
