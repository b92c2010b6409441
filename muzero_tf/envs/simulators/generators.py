"""Finds the random generators that an environment can draw from, reseeds them and restores them."""

import collections
import contextlib
import functools
import gc
import random
import sys
import threading
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np

_KINDS = (np.random.Generator, np.random.RandomState, random.Random)
_CONTAINERS = (list, tuple, set, collections.deque)
_CALLABLES = (functools.partial, types.FunctionType, types.MethodType, types.BuiltinMethodType)
_NUMBERS = (int, float, str, bytes, np.generic, np.ndarray, types.NoneType)
_LIBRARIES = {"gymnasium", "gym", "pettingzoo", "numpy", "scipy", *sys.stdlib_module_names}
# What `np.random.rand` and `random.random` draw from.
_GLOBAL: tuple[Any, ...] = (np.random.random.__self__, random.random.__self__)  # type: ignore[attr-defined]
_global_generators = threading.RLock()


def is_generator(value: Any) -> bool:
    """Whether it has a state to reseed. `SystemRandom` has none."""
    return isinstance(value, _KINDS) and not isinstance(value, random.SystemRandom)


def of(env: Any) -> list[Any]:
    """All that a step of `env` can draw from, each once."""
    parts = list(parts_of(env))
    found = *_GLOBAL, *filter(is_generator, parts), *_named_by(set(map(type, parts)))
    return list({id(x): x for x in found}.values())


@contextlib.contextmanager
def restored(generators: Iterable[Any]) -> Iterator[None]:
    """Puts the generators back afterwards. Other threads' searches wait meanwhile."""
    with _global_generators:
        states = [(each, _get_state(each)) for each in {id(x): x for x in generators}.values()]
        try:
            yield
        finally:
            for generator, state in states:
                _set_state(generator, state)


def held_by(env: Any) -> list[Any]:
    """The generators among the parts of `env`."""
    return list(filter(is_generator, parts_of(env)))


def parts_of(env: Any) -> Iterator[Any]:
    """The objects in attributes, containers, closures and methods, at any depth."""
    seen, queue = set(), [env]
    while queue:
        value = queue.pop()
        if isinstance(value, _NUMBERS) or id(value) in seen:
            continue
        seen.add(id(value))
        yield value
        if is_generator(value):
            continue
        if isinstance(value, dict):
            queue += value.values()
        elif isinstance(value, _CONTAINERS):
            queue += value
        elif isinstance(value, _CALLABLES):
            queue += bound_into(value)
        elif not isinstance(value, type | types.ModuleType):
            queue += getattr(value, "__dict__", {}).values()


def bound_into(value: Any) -> list[Any]:
    """The objects that a function or a method carries with it. Anything else has none."""
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, types.FunctionType):
        cells = gc.get_referents(*value.__closure__ or ())  # A cell may be empty.
        return [*cells, *(value.__defaults__ or ())]
    is_method = isinstance(value, types.MethodType | types.BuiltinMethodType)
    return [value.__self__] if is_method else []


def _named_by(classes: Iterable[type]) -> list[Any]:
    """The generators that are attributes of these classes, or globals of the user's modules."""
    values = (x for kind in classes for space in _namespaces(kind) for x in list(space.values()))
    owners = (x._np_random if isinstance(x, gymnasium.Space) else x for x in values)
    return [x for x in owners if is_generator(x)]


@functools.cache
def _namespaces(kind: type) -> list[Mapping[str, Any]]:
    """Those of a class and its bases, of their modules, and of the modules that those import."""
    own = [base for base in kind.__mro__ if is_users(getattr(base, "__module__", None))]
    modules = [sys.modules[x.__module__] for x in own if x.__module__ in sys.modules]
    for value in [x for module in modules for x in vars(module).values()]:
        name = value.__name__ if isinstance(value, types.ModuleType) else None
        if isinstance(value, types.FunctionType | type):
            name = getattr(value, "__module__", None)  # SWIG's classes have none.
        if name in sys.modules and is_users(name) and sys.modules[name] not in modules:
            modules.append(sys.modules[name])
    return [vars(owner) for owner in (*own, *modules)]


def is_users(module: str | None) -> bool:
    """Whether a module is none of the libraries'."""
    return (module or "builtins").partition(".")[0] not in _LIBRARIES


def _get_state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return (
        generator.getstate() if isinstance(generator, random.Random) else generator.get_state(False)
    )


def _set_state(generator: Any, state: Any) -> None:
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
