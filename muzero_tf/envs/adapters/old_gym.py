"""Environments of the `gym` package, Gymnasium's forerunner, with either of its interfaces.

Shimmy's adapters would not do. They cannot be deep-copied, which `--model=simulator` needs, and
they sort a Dict's keys. Neither takes a `reset` of one interface with a `step` of the other.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from muzero_tf.config import references
from muzero_tf.errors import UserError

PREFIX = "gym/"


class GymAdapter(gymnasium.Env):
    """Takes `step` with four values or five, and `reset` with a seed or after `seed()`."""

    def __init__(self, env: Any) -> None:
        _restore_numpy_names()
        self.adapted = env
        self.observation_space = _converted(env.observation_space)
        self.action_space = _converted(env.action_space)
        modes = env.metadata.get("render_modes", env.metadata.get("render.modes", []))
        self.metadata = {**env.metadata, "render_modes": list(modes)}
        self.render_mode = getattr(env, "render_mode", None)
        if hasattr(env, "action_masks"):
            self.action_masks = env.action_masks
        parameters = inspect.signature(env.unwrapped.reset).parameters
        self._takes_seed = "seed" in parameters or "kwargs" in parameters

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Starts an episode."""
        if self._takes_seed:
            result = self.adapted.reset(seed=seed)
        else:
            if seed is not None and hasattr(self.adapted, "seed"):
                self.adapted.seed(seed)
            result = self.adapted.reset()
        is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
        space = self.observation_space
        if is_pair and not self._takes_seed and isinstance(space, spaces.Tuple):
            is_pair = not isinstance(space[-1], spaces.Dict)  # The observation looks like a pair.
        return result if is_pair else (result, {})

    def step(self, action: Any) -> Any:
        """Takes an action. With four values, a time limit shows in the info."""
        result = self.adapted.step(action)
        if not isinstance(result, tuple) or len(result) != 4:
            return result
        observation, reward, done, info = result
        truncated = bool(done and info.get("TimeLimit.truncated"))
        return observation, reward, bool(done) and not truncated, truncated, info

    def render(self) -> Any:
        """Draws in `render_mode`, which the older interface takes as an argument."""
        if "mode" in inspect.signature(self.adapted.unwrapped.render).parameters:
            return self.adapted.render(mode=self.render_mode)
        self.adapted.unwrapped.render_mode = self.render_mode
        return self.adapted.render()

    def close(self) -> None:
        """Closes the environment."""
        self.adapted.close()


def adapted(env: Any) -> Any:
    """A `gym.Env` as a `gymnasium.Env`. Anything else is returned as it is."""
    gym = sys.modules.get("gym")
    is_old = gym is not None and isinstance(env, gym.Env) and not isinstance(env, gymnasium.Env)
    return GymAdapter(env) if is_old else env


def factory(name: str) -> Callable[..., gymnasium.Env]:
    """For `gym/<id>`, or `gym/module:<id>` if importing the module registers the id."""
    try:
        import gym
    except ModuleNotFoundError:
        raise UserError(f'{name} needs the `gym` extra: pip install "muzero_tf[gym]"') from None
    _restore_numpy_names()
    env_id = name.removeprefix(PREFIX)
    if ":" in env_id:
        references.import_module("env", env_id)
    try:
        spec = gym.spec(env_id.rpartition(":")[2])
    except gym.error.Error as error:
        raise UserError(f"--env={name}: {error}") from None
    entry = spec.entry_point
    entry = gym.envs.registration.load(entry) if isinstance(entry, str) else entry
    return functools.partial(make, entry, max_episode_steps=spec.max_episode_steps, **spec.kwargs)


def make(entry: Any, /, max_episode_steps: int | None, **kwargs: Any) -> gymnasium.Env:
    """Not `gym.make`, whose wrappers take only the newer interface."""
    _restore_numpy_names()
    env = adapted(entry(**kwargs))
    return gymnasium.wrappers.TimeLimit(env, max_episode_steps) if max_episode_steps else env


def _restore_numpy_names() -> None:
    """Gym uses two aliases that NumPy 2 has removed."""
    vars(np).setdefault("bool8", np.bool_)
    vars(np).setdefault("float_", np.float64)


def _converted(space: Any) -> Any:
    """Gymnasium's twin of a space. One that has no encoding is left to be refused by its key."""
    from gym import spaces as old

    if isinstance(space, old.Dict):
        return spaces.Dict([(key, _converted(part)) for key, part in space.spaces.items()])
    if isinstance(space, old.Tuple):
        return spaces.Tuple(map(_converted, space.spaces))
    if isinstance(space, old.Box):
        return spaces.Box(space.low, space.high, space.shape, space.low.dtype)
    if isinstance(space, old.Discrete):
        return spaces.Discrete(space.n, start=getattr(space, "start", 0))
    if isinstance(space, old.MultiDiscrete):
        return spaces.MultiDiscrete(space.nvec)
    return spaces.MultiBinary(space.n) if isinstance(space, old.MultiBinary) else space
