"""Tells whether the past helps to predict the next step. In a Markov process it cannot.

It does help a poor predictor of smooth motion, and a few thousand steps give a good one only in a
few dimensions. So the more there are, the more of the error the past must remove.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from muzero_tf.envs import random_play
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.random_play import Episode
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec

STEPS = 2000, 3000  # The fewest and the most that are played.
_MOST_INPUTS = 64
_LONGEST_HOLD = 64  # Steps. Dithering would never let a slow, hidden quantity build up.
_BLOCK = 25  # Neighbouring steps that are held out together.
_RATES = (1.0, 0.5, 0.2, 0.05)  # Of the running means that stand for the past.
_WAVES, _MOST_PRODUCTS = 200, 100
_UNEXPLAINED = 0.05  # The share of a change's variance that the present must leave open.
_SURE = 3.5  # Standard errors.


def what_the_past_predicts(source: EnvSource, spec: EnvSpec, steps: int = STEPS[1]) -> str:
    """The name of an entry of the observation, or "the reward". Empty if nothing is found."""
    width = spec.input_size + spec.noise_size
    if spec.multiplayer or spec.game or spec.has_image or width > _MOST_INPUTS:
        return ""
    episodes: list[Episode] = []
    with random_play.ignoring_failures(), Environment(source, spec) as environment:
        if environment.env.metadata.get("fully_observed"):
            return ""
        episodes += random_play.episodes(random_play.play(environment, steps, hold=_LONGEST_HOLD))
    if sum(len(x.actions) for x in episodes) < STEPS[0] / 2:
        return ""
    now, past, targets = map(np.concatenate, zip(*(_rows(spec, x) for x in episodes), strict=True))
    now, past, targets = map(_standardized, (now, past, targets))
    rng = np.random.default_rng(0)
    # Waves of several lengths make a linear fit a smooth, general one (Rahimi and Recht, 2007).
    frequencies = rng.normal(size=(now.shape[1], _WAVES)) * np.geomspace(0.3, 2, _WAVES)
    waves = np.cos(now @ frequencies / math.sqrt(now.shape[1]) + rng.uniform(0, 7, _WAVES))
    present = np.hstack([now, waves * math.sqrt(now.shape[1] / _WAVES)])
    actions = now[:, spec.input_size :]
    if past.shape[1] * actions.shape[1] <= _MOST_PRODUCTS:  # What matters may depend on the move.
        past = np.hstack([past, (past[:, :, None] * actions[:, None]).reshape(len(past), -1)])
    alone = _held_out_errors(present, targets)
    gains = alone - _held_out_errors(np.hstack([present, past]), targets)
    left, gain, error = alone.mean(0), gains.mean(0), gains.std(0) / math.sqrt(len(gains))
    is_found = (left > _UNEXPLAINED) & (gain > np.maximum(_least_gain(spec) * left, _SURE * error))
    names = [
        f"the next {leaf.name}{list(at) * (math.prod(leaf.shape) > 1) or ''}"
        for leaf in spec.leaves
        for at, size in zip(np.ndindex(leaf.shape), leaf.sizes or itertools.repeat(1), strict=False)
        for _ in range(size)
    ]
    return [*names, "the reward"][np.argmax(gain * is_found)] if is_found.any() else ""


def _least_gain(spec: EnvSpec) -> float:
    """The share of the error that the past must remove. It is about half in five dimensions."""
    vector = spec.action_vector
    sizes = [*(vector.sizes if vector else [spec.num_actions])]
    sizes += [size for leaf in spec.leaves for size in leaf.sizes]
    numbers = sum(x.input_size for x in spec.leaves if not x.sizes)
    dimensions = np.log2(sizes).sum() + numbers + (vector.quantities if vector else 0)
    return 0.02 + 0.93 / (1 + (5 / max(dimensions, 1)) ** 4)


def _rows(spec: EnvSpec, episode: Episode) -> tuple[np.ndarray, ...]:
    """`[T, ...]` each: a step's observation and action, its past, and its change and reward."""
    leaves = zip(episode.observations, spec.leaves, strict=True)
    seen = np.hstack([_numbers(values, leaf.sizes) for values, leaf in leaves])
    sizes = spec.action_vector.sizes if spec.action_vector else (spec.num_actions,)
    now = np.hstack([seen[:-1], _numbers(np.array(episode.actions), sizes)])
    means, rates = np.tile(now[0], (len(now), len(_RATES), 1)), np.array(_RATES)[:, None]
    means[0, :, seen.shape[1] :] = 0
    for t in range(1, len(now)):
        means[t] = means[t - 1] + rates * (now[t - 1] - means[t - 1])
    means[..., : seen.shape[1]] -= seen[:-1, None]  # A small change must not drown in its level.
    targets = np.column_stack([np.diff(seen, axis=0), episode.rewards])
    return now, means.reshape(len(now), -1), targets


def _numbers(values: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """`[T, N]`, in which the first entries are categories of these sizes, and become one-hot."""
    flat = random_play.flattened([values])
    one_hot = [flat[:, [i]] == np.arange(size) for i, size in enumerate(sizes)]
    return np.hstack([*one_hot, flat[:, len(sizes) :]])


def _standardized(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(axis=0)) / np.where(x.std(axis=0) > 0, x.std(axis=0), 1)


def _held_out_errors(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """`[blocks, targets]` mean squared errors of ridge regression, each with its best penalty.

    A third of the blocks is held out in turn.
    """
    count, penalties = len(inputs) // _BLOCK, np.geomspace(1e-3, 1e3, 7)[:, None, None]
    x, y = (z[: count * _BLOCK].reshape(count, _BLOCK, -1) for z in (inputs, targets))
    errors = np.zeros((len(penalties), count, y.shape[2]))
    for fold in range(3):
        held = np.arange(count) % 3 == fold
        known, goals = (np.concatenate(z[~held]) for z in (x, y))
        sizes, axes = np.linalg.eigh(known.T @ known)
        weights = axes @ (axes.T @ (known.T @ goals) / (sizes[:, None] + penalties))
        errors[:, held] = np.square(x[held] @ weights[:, None] - y[held]).mean(axis=2)
    return np.take_along_axis(errors, errors.mean(axis=1, keepdims=True).argmin(0)[None], 0)[0]
