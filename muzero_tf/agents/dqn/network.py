"""The Q-network."""

import functools

import keras
import numpy as np
import tensorflow as tf

from muzero_tf.agents.dqn.config import DqnConfig
from muzero_tf.core.acting.history import History, blank_history, network_inputs
from muzero_tf.core.learning.scales import Scales
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks import layers, torsos


class QNetwork(keras.Model):
    """Q(s, a) for every action, built and initialised from `rng`."""

    def __init__(self, config: DqnConfig, spec: EnvSpec, rng: np.random.Generator) -> None:
        super().__init__(name="dqn")
        grid = spec.grid if config.network == "conv" else None
        self._inputs = functools.partial(network_inputs, spec, grid=grid, with_actions=False)
        with layers.precision(config.mixed_precision):
            self.torso = torsos.plain_torso(
                grid, config.hidden_size, "relu", rng, "torso", config.make_torso
            )
            self.by_action = layers.output(spec.num_actions, "by_action")
            self.value = layers.output(1, "value") if config.dueling else None
        self.scales = None
        if config.robust_scales:
            self.scales = Scales(spec, grid, observations=True, warmup=config.warmup_steps)
        self.q_values(blank_history(spec, config))
        self.built = True

    def reward_unit(self) -> tf.Tensor | float:
        """The reward that Q counts as 1."""
        return self.scales.reward_unit.size if self.scales else 1.0

    def q_values(self, history: History) -> tf.Tensor:
        """`[B, A]`. When dueling (Wang et al., 2016), Q = V + A - mean A."""
        hidden = self.torso(
            **self._inputs(self.scales.standardize(history) if self.scales else history)
        )
        outputs = self.by_action(hidden)
        if self.value is None:
            return outputs
        return self.value(hidden) + outputs - tf.reduce_mean(outputs, axis=1, keepdims=True)
