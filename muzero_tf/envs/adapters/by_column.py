"""Lets an agent whose spaces came from a table's columns read an environment's observations."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np

from muzero_tf.envs import entries
from muzero_tf.envs.spaces import name_of
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError


def row(observation: Any, spec: EnvSpec, batch: bool = False) -> dict[str, Any]:
    """By column, each entry that has its name. With `batch`, arrays have a leading axis."""
    found = dict(_named(observation, (), "observation", batch))
    keys = (leaf.path[0] for leaf in spec.leaves)
    return {key: found[x] for key in keys for x in (entries.plain(key), key) if x in found}


def _named(nest: Any, path: tuple, whole: str, batch: bool) -> Iterator[tuple[Any, Any]]:
    if hasattr(nest, "items") or isinstance(nest, tuple):
        for key, part in enumerate(nest) if isinstance(nest, tuple) else nest.items():
            yield from _named(part, (*path, key), whole, batch)
        return
    try:
        array = np.asarray(nest)
    except ValueError:
        raise UserError(f"{name_of(path)} is no array of numbers") from None
    shape = array.shape[batch:]
    for index, names in zip(np.ndindex(shape), _aliases(path, shape, whole), strict=True):
        value = array[(..., *index)]
        yield from ((name, value if batch else value.tolist()) for name in names)
    if path and array.size != 1 and not batch:  # So that the error names its shape.
        yield entries.plain(entries.key_of(path)), array


@functools.lru_cache(maxsize=1024)
def _aliases(path: tuple, shape: tuple[int, ...], whole: str) -> list[tuple[str, ...]]:
    return [(*x.aliases, x.name) for x in entries.of_array(path, shape, whole)]


class ByColumn(gymnasium.Wrapper):
    """An environment as that agent sees it, and acts in it."""

    def __init__(self, env: gymnasium.Env, spec: EnvSpec) -> None:
        super().__init__(env)
        self._agent = spec
        self._own = EnvSpec.of(env.observation_space, env.action_space, False, 1)
        self._actions = entries.of_action(self._own)
        known = {name for x in entries.of_observation(self._own) for name in x.aliases}
        if missing := [x.path[0] for x in spec.leaves if entries.plain(x.path[0]) not in known]:
            raise UserError(f"The agent reads the column {missing[0]!r}, which this --env lacks.")
        if len(self._actions) != len(entries.of_action(spec)):
            raise UserError(f"The agent's actions do not fit {env.action_space}. It has: {spec}")

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        return row(observation, self._agent), info

    def step(self, action: Any) -> tuple:
        values = np.ravel(action)
        if isinstance(action, Mapping):
            found = {entries.plain(key): value for key, value in action.items()}
            values = np.array(
                [
                    found.get(next((y for y in x.aliases if y in found), ""), np.nan)
                    for x in self._actions
                ]
            )
        # The way through the environment's own encoding checks the action, and gives it its types.
        own = self._own.encode_actions(entries.nested_action(self._own, list(values[:, None])), 1)
        observation, *rest = self.env.step(self._own.decode_action(own[0]))
        return row(observation, self._agent), *rest
