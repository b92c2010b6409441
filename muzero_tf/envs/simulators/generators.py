"""Finds the random generators that an environment can draw from, reseeds them and restores them."""

import collections
import functools
import gc
import random
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any

import gymnasium
import numpy as np

_KINDS = (np.random.Generator, np.random.RandomState, random.Random)
_CONTAINERS = (list, tuple, set, collections.deque)
_NUMBERS = (int, float, str, bytes, np.generic, np.ndarray, types.NoneType)
_LIBRARIES = {"gymnasium", "gym", "pettingzoo", "numpy", "scipy", *sys.stdlib_module_names}
# What `np.random.rand` and `random.random` draw from.
GLOBAL: tuple[Any, ...] = (np.random.random.__self__, random.random.__self__)  # type: ignore[attr-defined]


def is_generator(value: Any) -> bool:
    """Whether it has a state to reseed. `SystemRandom` has none."""
    return isinstance(value, _KINDS) and not isinstance(value, random.SystemRandom)


def held_by(env: Any) -> tuple[list[Any], set[type]]:
    """The generators in attributes, containers, closures and methods, and the classes passed."""
    found, classes, seen, queue = [], set(), set(), [env]
    while queue:
        value = queue.pop()
        if isinstance(value, _NUMBERS) or id(value) in seen:
            continue
        seen.add(id(value))
        if is_generator(value):
            found.append(value)
        elif isinstance(value, dict):
            queue += value.values()
        elif isinstance(value, _CONTAINERS):
            queue += value
        elif isinstance(value, functools.partial):
            queue += value.func, value.args, value.keywords
        elif isinstance(value, types.FunctionType):
            queue += gc.get_referents(*value.__closure__ or ())  # A cell may be empty.
        elif isinstance(value, types.MethodType | types.BuiltinMethodType):
            queue.append(value.__self__)
        elif not isinstance(value, type | types.ModuleType):
            classes.add(type(value))
            queue += getattr(value, "__dict__", {}).values()
    return found, classes


def named_by(classes: Iterable[type]) -> list[Any]:
    """The generators that are attributes of these classes, or globals of the user's modules."""
    values = (x for kind in classes for space in _namespaces(kind) for x in list(space.values()))
    owners = (x._np_random if isinstance(x, gymnasium.Space) else x for x in values)
    return [x for x in owners if is_generator(x)]


@functools.cache
def _namespaces(kind: type) -> list[Mapping[str, Any]]:
    """Those of a class and its bases, of their modules, and of the modules that those import."""
    own = [base for base in kind.__mro__ if _is_users(getattr(base, "__module__", None))]
    modules = [sys.modules[x.__module__] for x in own if x.__module__ in sys.modules]
    for value in [x for module in modules for x in vars(module).values()]:
        name = value.__name__ if isinstance(value, types.ModuleType) else None
        if isinstance(value, types.FunctionType | type):
            name = getattr(value, "__module__", None)  # SWIG's classes have none.
        if name in sys.modules and _is_users(name) and sys.modules[name] not in modules:
            modules.append(sys.modules[name])
    return [vars(owner) for owner in (*own, *modules)]


def _is_users(module: str | None) -> bool:
    return (module or "builtins").partition(".")[0] not in _LIBRARIES


def get_state(generator: Any) -> Any:
    """What `set_state` takes."""
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return (
        generator.getstate() if isinstance(generator, random.Random) else generator.get_state(False)
    )


def set_state(generator: Any, state: Any) -> None:
    """Puts a generator back."""
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.set_state(state)


def reseed(generator: Any, seed: int) -> None:
    """In place, so that whatever refers to the generator draws the new numbers."""
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = _seeded(type(generator.bit_generator), seed)
    else:
        generator.seed(seed if isinstance(generator, random.Random) else seed % 2**32)


@functools.lru_cache(4096)  # All actions of a node use the same seeds.
def _seeded(kind: Any, seed: int) -> Mapping[str, Any]:
    return kind(seed).state
