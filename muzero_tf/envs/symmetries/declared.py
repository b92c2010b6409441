"""Reads an environment's `symmetries()` into tables."""

import math
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from muzero_tf.envs.environment import Environment
from muzero_tf.envs.spaces import Leaf
from muzero_tf.envs.symmetries import boards
from muzero_tf.envs.symmetry import Symmetry
from muzero_tf.errors import UserError


def read(environment: Environment) -> tuple[Symmetry, ...]:
    """Its own, or else those that this package ships for it. The identity is left out."""
    env, spec = environment.env, environment.spec
    if env.has_wrapper_attr("symmetries"):
        declared = environment.call(env.get_wrapper_attr("symmetries"))
    else:
        declared = boards.shipped(environment)
    try:
        pairs = [(function, actions) for function, actions in declared]
        if pairs and spec.action_vector:
            raise ValueError("they need Discrete actions")
        found = [_tables(environment, *pair) for pair in pairs]
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(
            f"{environment.name}: symmetries() cannot be read: {error}. It must return a list of "
            "pairs: a function that rearranges an observation's entries or changes their signs, "
            "and a list that gives each action's counterpart."
        ) from None
    identity = _tables(environment, lambda x: x, np.arange(spec.num_actions) + spec.action_start)
    return tuple(dict.fromkeys(each for each in found if each != identity))


def _tables(environment: Environment, function: Callable[[Any], Any], actions: Any) -> Symmetry:
    """Shows the function an observation whose entries are numbered, to see where each goes."""
    spec = environment.spec
    counterparts = (np.asarray(actions) - spec.action_start).tolist()
    if sorted(counterparts) != list(range(spec.num_actions)):
        raise ValueError(f"{np.asarray(actions).tolist()} does not hold each action once")
    image = function(_numbered(environment.env.observation_space))
    sources = [_sources(leaf, image) for leaf in spec.own_leaves] + [(1,)] * bool(spec.game)
    return Symmetry(tuple(sources), tuple(map(int, counterparts)))


def _numbered(space: Any) -> Any:
    if isinstance(space, gymnasium.spaces.Dict):
        return {key: _numbered(part) for key, part in space.spaces.items()}
    if isinstance(space, gymnasium.spaces.Tuple):
        return tuple(map(_numbered, space.spaces))
    return np.arange(1, 1 + math.prod(space.shape)).reshape(space.shape)


def _sources(leaf: Leaf, image: Any) -> tuple[int, ...]:
    for key in leaf.path:
        image = image[key]
    flat = np.ravel(image)
    sizes = np.abs(flat) if leaf.dtype == "float32" else flat
    if np.shape(image) != leaf.shape or sorted(sizes) != list(range(1, 1 + len(flat))):
        raise ValueError(f"a function does more to {leaf.name} than that")
    return tuple(flat.astype(int).tolist())
