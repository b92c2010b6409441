"""A MuZero small enough to compile in a moment."""

import numpy as np
import tensorflow as tf
from gymnasium import spaces

from muzero_tf.agents.muzero.agent import build
from muzero_tf.agents.muzero.variants.config import MuZeroConfig
from muzero_tf.core.acting.history import History
from muzero_tf.envs.spaces import leaves_of
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks.weights import VariableSet

VECTOR = spaces.Box(-1, 1, (4,))
SETTINGS = {
    "hidden_size": 8,
    "head_size": 8,
    "num_simulations": 8,
    "unroll_steps": 2,
    "td_steps": 2,
    "batch_size": 8,
    "num_envs": 2,
    "replay_capacity": 32,
    "schedule_steps": 100,
}


def tiny_config(**changes):
    return MuZeroConfig(**SETTINGS | changes)


def spec_of(space=VECTOR, **conventions):
    return EnvSpec(tuple(leaves_of(space)), 3, **conventions)


def tiny_agent(spec=None, **changes):
    return build(tiny_config(**changes), spec or spec_of())


def random_weights(networks, seed=0):
    """Weights whose predictions depend on the input, as those of zeroed heads do not."""
    rng = np.random.default_rng(seed)
    return {
        path: rng.normal(0, 0.3, value.shape).astype(np.float32)
        for path, value in VariableSet(networks.weights).read().items()
    }


def random_policy(spec=None, **changes):
    policy = tiny_agent(spec, **changes).make_policy()
    policy.set_weights(random_weights(policy.model))
    return policy


def seen(rows):
    frames = np.random.default_rng(0).normal(size=(rows, 1, 4)).astype(np.float32)
    return History((tf.constant(frames),), tf.zeros((rows, 0), tf.int32))
