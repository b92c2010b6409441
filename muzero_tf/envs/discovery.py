"""Learns an environment's spec, and refuses early what cannot work."""

import dataclasses

import gymnasium
import numpy as np

from muzero_tf.envs import random_play
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec

_GAMES, _STEPS = 40, 4000


def discover_spec(source: EnvSource) -> EnvSpec:
    """Makes the environment once. A game is also played at random, to see its magnitudes."""
    with Environment(source) as environment:
        environment.reset(0)
        spec = environment.spec
        spec = _with_magnitudes(environment) if spec.two_player or spec.game else spec
        return dataclasses.replace(spec, time_limit=declared_limit(environment.env))


def declared_limit(env: gymnasium.Env) -> int:
    """The steps of an episode that its TimeLimit or its registration allows, or 0."""
    if env.has_wrapper_attr("_max_episode_steps"):
        return env.get_wrapper_attr("_max_episode_steps") or 0
    return getattr(env.spec, "max_episode_steps", 0) or 0


def _with_magnitudes(environment: Environment) -> EnvSpec:
    spec, lengths, largest_return = environment.spec, [], 0.0
    largest = [np.ones(leaf.shape, np.float32) for leaf in spec.leaves]
    played = random_play.play(environment, _STEPS, seeds=range(_GAMES))
    for game in random_play.episodes(played):
        lengths.append(len(game.rewards))
        rewards = np.where(game.movers, -1, 1) * game.rewards  # To player 0.
        largest_return = max(largest_return, np.abs(np.cumsum(rewards[::-1])).max())
        for seen, values in zip(largest, game.observations, strict=True):
            np.maximum(seen, np.abs(values[1:]).max(axis=0), out=seen)

    # Counts, such as the stones in a pit, are brought to about [-1, 1], entry by entry.
    leaves = tuple(
        dataclasses.replace(leaf, scale=tuple((1 / seen).ravel().tolist()))
        if leaf.dtype == "float32" and seen.max() > 1
        else leaf
        for leaf, seen in zip(spec.leaves, largest, strict=True)
    )
    length, largest_return = float(np.mean(lengths)), float(largest_return)
    return dataclasses.replace(
        spec, leaves=leaves, random_game_length=length, largest_return=largest_return
    )
