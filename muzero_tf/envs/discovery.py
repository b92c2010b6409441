"""Learns an environment's spec, and refuses early what cannot work."""

import dataclasses

import gymnasium

from muzero_tf.envs import games
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec


def discover_spec(source: EnvSource) -> EnvSpec:
    """Makes the environment once. A game is also played at random, to see what it is like."""
    with Environment(source) as environment:
        environment.reset(0)
        spec = environment.spec
        spec = games.described(environment) if spec.multiplayer or spec.game else spec
        return dataclasses.replace(spec, time_limit=declared_limit(environment.env))


def declared_limit(env: gymnasium.Env) -> int:
    """The steps of an episode that its TimeLimit or its registration allows, or 0."""
    if env.has_wrapper_attr("_max_episode_steps"):
        return env.get_wrapper_attr("_max_episode_steps") or 0
    return getattr(env.spec, "max_episode_steps", 0) or 0
