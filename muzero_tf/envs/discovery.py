"""Learns an environment's spec, and refuses early what cannot work."""

import contextlib
import dataclasses
import random

import numpy as np

from muzero_tf.envs.adapters.old_gym import GymAdapter
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import EnvironmentCrash, UserError

_SURVEY_GAMES = 40
_SURVEY_STEPS = 4000
_CHANCE_STEPS = 40
_GENERATORS = np.random.Generator | np.random.RandomState | random.Random


def discover_spec(source: EnvSource) -> EnvSpec:
    """Makes the environment once. A game is also played at random, to see its magnitudes."""
    with contextlib.closing(Environment(source)) as environment:
        environment.reset(0)
        spec = environment.spec
        return _survey(environment) if spec.two_player or spec.game else spec


def with_chance(source: EnvSource, spec: EnvSpec) -> EnvSpec:
    """Plays a few steps twice, with the environment's generators moved on in the second pass."""
    passes = []
    # Training meets a failure too, and handles it as it should.
    with contextlib.suppress(UserError, EnvironmentCrash):
        for disturb in (False, True):
            with contextlib.closing(Environment(source, spec)) as environment:
                passes.append(_outcomes(environment, disturb))
    return dataclasses.replace(spec, has_chance=len(passes) == 2 and passes[0] != passes[1])


def _outcomes(environment: Environment, disturb: bool) -> list[tuple]:
    rng, outcomes, over = np.random.default_rng(0), [], True
    for step in range(_CHANCE_STEPS):
        if over:
            environment.reset(step)
            inner = environment.env.unwrapped
            attributes = vars(inner.inner if isinstance(inner, GymAdapter) else inner).values()
            for generator in (x for x in attributes if disturb and isinstance(x, _GENERATORS)):
                generator.random()
        state = environment.step(environment.random_action(rng))
        over = state.terminated or state.truncated
        outcomes.append((state.reward, over, *(leaf.tobytes() for leaf in state.observation)))
    return outcomes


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
