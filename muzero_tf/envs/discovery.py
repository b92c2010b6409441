"""Learns an environment's spec, and refuses early what cannot work."""

import contextlib
import dataclasses

import gymnasium
import numpy as np

from muzero_tf.envs.environment import Environment
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec

_SURVEY_GAMES = 40
_SURVEY_STEPS = 4000


def discover_spec(source: EnvSource) -> EnvSpec:
    """Makes the environment once. A game is also played at random, to see its magnitudes."""
    with contextlib.closing(Environment(source)) as environment:
        environment.reset(0)
        spec = environment.spec
        spec = _survey(environment) if spec.two_player or spec.game else spec
        return dataclasses.replace(spec, time_limit=declared_limit(environment.env))


def declared_limit(env: gymnasium.Env) -> int:
    """The steps of an episode that its TimeLimit or its registration allows, or 0."""
    if env.has_wrapper_attr("_max_episode_steps"):
        return env.get_wrapper_attr("_max_episode_steps") or 0
    return getattr(env.spec, "max_episode_steps", 0) or 0


def _survey(environment: Environment) -> EnvSpec:
    spec, rng = environment.spec, np.random.default_rng(0)
    largest = [np.ones(leaf.shape, np.float32) for leaf in spec.leaves]
    games = steps = 0
    largest_return = 0.0
    while games < _SURVEY_GAMES and steps < _SURVEY_STEPS:
        state, rewards = environment.reset(games), [0.0]
        games += 1
        while not (state.terminated or state.truncated) and steps < _SURVEY_STEPS:
            sign = 1 - 2 * state.to_play
            state = environment.step(environment.random_action(rng))
            steps += 1
            rewards.append(sign * state.reward)
            for seen, values in zip(largest, state.observation, strict=True):
                np.maximum(seen, np.abs(values), out=seen)
        largest_return = max(largest_return, np.abs(np.cumsum(rewards[::-1])).max())

    # Counts, such as the stones in a pit, are brought to about [-1, 1], entry by entry.
    leaves = tuple(
        dataclasses.replace(leaf, scale=tuple((1 / seen).ravel().tolist()))
        if leaf.dtype == "float32" and seen.max() > 1
        else leaf
        for leaf, seen in zip(spec.leaves, largest, strict=True)
    )
    return dataclasses.replace(
        spec, leaves=leaves, random_game_length=steps / games, largest_return=float(largest_return)
    )
