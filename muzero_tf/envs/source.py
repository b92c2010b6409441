"""Finds the environment that `--env` names."""

import copy
import dataclasses
import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Collection
from typing import Any

import gymnasium
from gymnasium.envs import registration

from muzero_tf.config import references
from muzero_tf.config.serialization import users_modules
from muzero_tf.envs import arguments
from muzero_tf.envs.adapters import atari, minatar, old_gym, openspiel
from muzero_tf.errors import UserError

EnvFactory = Callable[..., gymnasium.Env]

_PETTINGZOO = "pettingzoo/"


@dataclasses.dataclass(frozen=True)
class EnvSource:
    """How to make an environment, and how its episodes open.

    Attributes:
        name: as in `--env`.
        make: a factory that works without this process's registry.
        opening_moves: each episode starts after a number of random moves from this range.
        info_metrics: as in `--info_metrics`.
        is_one_object: whether every call of `make` gives the same copies, which the user owns.
        keeps_normalizers: as in `EnvSpec`.
        action_repeat: as in `--action_repeat`.
        max_episode_steps: as in `--max_episode_steps`.
    """

    name: str
    make: EnvFactory
    opening_moves: range = range(1)
    info_metrics: str = ""
    is_one_object: bool = False
    keeps_normalizers: bool = False
    action_repeat: int = 1
    max_episode_steps: int | None = None

    @property
    def has_own_pace(self) -> bool:
        """Whether actions are repeated, or episodes cut."""
        return self.action_repeat > 1 or self.max_episode_steps is not None


def name_of(env: str | EnvFactory) -> str:
    """The `--env` that stands for a name or a factory."""
    if isinstance(env, str):
        return env
    if isinstance(env, gymnasium.vector.VectorEnv):
        return f"{references.name_of(type(env.unwrapped))}.<instance>"
    if not callable(env):
        raise UserError(
            f"env must be a name, a VectorEnv, or a function that makes a new environment, not "
            f"{env!r}. "
            "Several copies are needed: pass `lambda: gymnasium.make(...)`."
        )
    return references.name_of(env)


def find(env: str | EnvFactory, kwargs: str = "") -> EnvSource:
    """Resolves a factory or any `--env`, and binds the JSON of `--env_kwargs` to it."""
    source = _find(env)
    if not kwargs:
        return source
    if source.is_one_object:
        raise UserError(f"{source.name} has been made already, so it takes no env_kwargs.")
    if source.name.startswith((openspiel.PREFIX, *atari.PREFIXES)):
        raise UserError(
            f"--env={source.name} takes no --env_kwargs. Its parameters go in its name, as in "
            '"openspiel/connect_four(rows=5)" or "atari/pong(size=42)".'
        )
    keywords = arguments.keywords(kwargs)
    _check_keywords(source, keywords)
    return dataclasses.replace(source, make=functools.partial(source.make, **keywords))


def borrowed(env: Any) -> EnvSource:
    """An environment that the user has made, and will close."""
    name = f"{references.name_of(type(env.unwrapped))}.<instance>"
    is_vector = isinstance(env, gymnasium.vector.VectorEnv)
    keep_open: Any = _OpenVector if is_vector else _Open
    return EnvSource(name, functools.partial(keep_open, env), is_one_object=True)


class _Open(gymnasium.Wrapper):
    def close(self) -> None:
        """Leaves it open."""


class _OpenVector(gymnasium.vector.VectorWrapper):
    def close(self, **kwargs: Any) -> None:
        """Leaves it open."""


def require_environment_code(source: EnvSource) -> None:
    """Refuses to let a stored run call a library's function with arguments of its choosing."""
    make: Any = source.make.func if isinstance(source.make, functools.partial) else source.make
    if isinstance(make, type) and any(base.__name__ == "Env" for base in make.__mro__):
        return
    is_users = sys.modules.get(getattr(make, "__module__", "")) in users_modules()
    is_id = make is gymnasium.make and bool(getattr(source.make, "args", None))
    registries = old_gym.PREFIX, minatar.PREFIX, _PETTINGZOO
    if not (is_users or is_id or source.name.startswith(registries)):
        raise UserError(
            f"The run would call {source.name}, which is not an environment's class, with its own "
            "--env_kwargs. If you trust the run, pass --allow_imports."
        )


def _check_keywords(source: EnvSource, keywords: Collection[str]) -> None:
    """Names a misspelt keyword, which a registry would report from deep inside its own code."""
    make: Any = source.make
    allowed: set[str] = set()
    if isinstance(make, functools.partial) and make.func in (gymnasium.make, old_gym.make):
        make, allowed = getattr(make.args[0], "entry_point", make.args[0]), {"max_episode_steps"}
    try:
        parameters = inspect.signature(make).parameters.values()
    except (TypeError, ValueError):
        return
    allowed |= {parameter.name for parameter in parameters}
    takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)
    if not takes_any and (unknown := sorted(set(keywords) - allowed)):
        raise UserError(
            f"--env_kwargs: {source.name} has no argument {unknown[0]!r}. It takes "
            f"{', '.join(sorted(allowed)) or 'none'}."
        )


def _fresh_minatar(make: EnvFactory, **kwargs: Any) -> gymnasium.Env:
    return minatar.FreshStart(make(**kwargs))


def _find(env: str | EnvFactory) -> EnvSource:
    name = name_of(env)
    if isinstance(env, gymnasium.vector.VectorEnv):
        return borrowed(env)
    if not isinstance(env, str):
        return EnvSource(name, env)
    if name.startswith(openspiel.PREFIX):
        game = name.removeprefix(openspiel.PREFIX)
        return EnvSource(name, functools.partial(openspiel.OpenSpielEnv, game))
    if name.startswith(atari.PREFIXES):
        return EnvSource(name, atari.Game.named(name))
    if name.startswith(minatar.PREFIX):
        minatar.register()
        return EnvSource(name, functools.partial(_fresh_minatar, _registered(name, name).make))
    if name.startswith(old_gym.PREFIX):
        return EnvSource(name, old_gym.factory(name))
    if name.startswith(_PETTINGZOO):
        return _of_pettingzoo(name)
    if ":" not in name:
        return _registered(name, name)
    attribute = name.partition(":")[2]
    if not references.can_find(name):
        raise UserError(
            f"--env={name} stands for a factory or a vector that was passed to `fit`, and cannot "
            "be imported. Pass the factory again, or put it in a module and give --env=module:name."
        )
    if name.lower().startswith(("atari:", "ale:")):
        raise UserError(f"--env={name}: an Atari game's name has a slash.{atari.suggestion(name)}")
    module = references.import_module("env", name)
    factory = getattr(module, attribute, None)
    if callable(factory):
        return EnvSource(name, factory)
    if isinstance(factory, gymnasium.vector.VectorEnv):
        return dataclasses.replace(borrowed(factory), name=name)
    if factory is not None:
        raise UserError(
            f"--env={name} is an instance. Name its class, or a function that makes it."
        )
    try:
        return _registered(attribute, name)
    except UserError:
        if nearest := references.nearest_name(attribute, module):
            raise UserError(f"--env={name} does not exist.{nearest}") from None
        raise


def _of_pettingzoo(name: str) -> EnvSource:
    try:
        import pettingzoo
        from pettingzoo.env_registry.exceptions import PettingZooRegistryError
    except ImportError:
        raise UserError(f"--env={name} needs: pip install 'muzero_tf[pettingzoo]'") from None
    try:
        spec = pettingzoo.spec("aec", name.removeprefix(_PETTINGZOO))
        if isinstance(spec.entry_point, str):
            importlib.import_module(spec.entry_point.partition(":")[0])
    except PettingZooRegistryError as error:
        raise UserError(
            f"--env={name}: {error} Write it as in --env={_PETTINGZOO}classic/tictactoe-v3."
        ) from None
    except ImportError as error:
        raise UserError(
            f"--env={name}: {error}. It needs: pip install 'pettingzoo[{spec.namespace}]'"
        ) from None
    return EnvSource(name, functools.partial(pettingzoo.make, "aec", spec))


def _registered(env_id: str, name: str) -> EnvSource:
    try:
        namespace, base, version = registration.parse_env_id(env_id)
        if version is None and env_id not in gymnasium.registry:
            newest = registration.find_highest_version(namespace, base)
            env_id = registration.get_env_id(namespace, base, newest)
        spec: Any = copy.copy(gymnasium.spec(env_id))
        if isinstance(spec.entry_point, str):
            spec.entry_point = registration.load_env_creator(spec.entry_point)
    except gymnasium.error.Error as error:
        raise UserError(
            f"--env={name}: {error} Give a Gymnasium id, gym/<id>, atari/<game>, or "
            "module:name for a class, a factory or an id that the module registers. "
            "PettingZoo's ids start with pettingzoo/." + atari.suggestion(env_id)
        ) from None
    # Every step is checked on receipt, so Gymnasium's checker would only repeat it as warnings.
    return EnvSource(name, functools.partial(gymnasium.make, spec, disable_env_checker=True))
