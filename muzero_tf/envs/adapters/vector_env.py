"""A Gymnasium `VectorEnv` that the user has, in any autoreset mode, as separate environments."""

import functools
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
import optree
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from muzero_tf.envs.adapters import autoreset
from muzero_tf.envs.spec import EnvSpec

Reset = tuple[Any, dict[str, Any]]  # What `reset` returns.


class Lockstep:
    """Steps all copies at once, and sorts what comes back into steps and new episodes.

    Attributes:
        env: the vector.
        steps: by copy, what its last `step` returned.
        resets: by copy, how its newest episode began. None if the next step will begin it.
    """

    def __init__(self, env: VectorEnv) -> None:
        self.env, self.size = env, env.num_envs
        self._mode = autoreset.declared_mode(env)
        self._check = autoreset.ModeCheck(env, self._mode)
        self.steps: list[tuple] = []
        self.resets: list[Reset | None] = []
        self._newest: list[Reset] = []
        self._rng = np.random.default_rng(0)

    def reset(self, seed: int | None) -> None:
        """Begins an episode in every copy."""
        self._newest = self._by_copy(*self.env.reset(seed=seed))
        self.resets = list(self._newest)
        self._check.reset(self._newest)

    def step(self, actions: Mapping[int, Any]) -> None:
        """Takes members of the action space, by copy. A copy that is left out takes any."""
        anything, space = next(iter(actions.values())), self.env.single_action_space
        every = [actions[i] if i in actions else self._legal(i, anything) for i in range(self.size)]
        empty: Any = create_empty_array(space, self.size)
        batch = concatenate(space, every, empty)
        observations, rewards, terminated, truncated, info = self.env.step(batch)
        self._newest = after = self._by_copy(observations, info)
        ended = np.logical_or(terminated, truncated)
        self._check.step(self.resets, after, rewards, ended)
        if self._mode == AutoresetMode.SAME_STEP:
            after = [_before_reset(*x) if over else x for x, over in zip(after, ended, strict=True)]
        elif self._mode == AutoresetMode.DISABLED and ended.any():
            fresh = self._by_copy(*self.env.reset(options={"reset_mask": ended}))
            self._check.partial_reset(after, fresh, ended)
            self._newest = [fresh[i] if ended[i] else after[i] for i in range(self.size)]
        self.steps = [
            (observation, rewards[i], terminated[i], truncated[i], own)
            for i, (observation, own) in enumerate(after)
        ]
        for i in range(self.size):
            if ended[i] and self._mode == AutoresetMode.NEXT_STEP:
                self.resets[i] = None
            elif ended[i] or self.resets[i] is None:
                self.resets[i] = self._newest[i]

    def _by_copy(self, observations: Any, info: Any) -> list[Reset]:
        # A vector may write its next observations into the same arrays.
        own = optree.tree_map(np.array, observations)
        is_list = isinstance(info, list | tuple)  # As `DictInfoToList` gives it.
        infos = [dict(info[i]) if is_list else _row_of(info, i) for i in range(self.size)]
        for each, mask in zip(infos, self._masks_by_method(), strict=False):
            each.setdefault("action_mask", mask)
        return list(zip(iterate(self.env.observation_space, own), infos, strict=True))

    def _masks_by_method(self) -> Any:
        inner: Any = self.env.unwrapped
        if hasattr(inner, "action_masks"):
            return np.array(inner.action_masks())
        return np.array(inner.call("action_masks")) if self._copies_have_masks else ()

    @functools.cached_property
    def _copies_have_masks(self) -> bool:
        inner = self.env.unwrapped
        is_of_copies = isinstance(inner, SyncVectorEnv | AsyncVectorEnv)
        return is_of_copies and inner.call("has_wrapper_attr", "action_masks")[0]  # type: ignore[attr-defined]

    def _legal(self, row: int, unmasked: Any) -> Any:
        observation, info = self._newest[row]
        seen = observation if isinstance(observation, Mapping) else {}
        mask = info.get("action_mask", seen.get("action_mask"))
        if not np.any(mask):
            return unmasked
        spec = self._masked_spec
        return spec.decode_action(spec.random_legal_action(self._rng, np.asarray(mask, bool)))

    @functools.cached_property
    def _masked_spec(self) -> EnvSpec:
        spaces = self.env.single_observation_space, self.env.single_action_space
        return EnvSpec.of(*spaces, masked=True, players=1)


class OneCopy(gymnasium.Env):
    """One copy of a vector. Unless it `leads`, it only reads what a batch has made them all do."""

    def __init__(self, lockstep: Lockstep, row: int = 0, leads: bool = True) -> None:
        self.lockstep, self._row, self._leads = lockstep, row, leads
        vector = lockstep.env
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space
        self.spec, self.metadata = vector.spec, vector.metadata
        self.render_mode = vector.render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if self._leads:
            self.lockstep.reset(seed)
        return self.lockstep.resets[self._row]

    def step(self, action: Any) -> Any:
        if self._leads:
            self.lockstep.step({self._row: action})
        return self.lockstep.steps[self._row]

    def render(self) -> Any:
        frames = self.lockstep.env.render()
        return None if frames is None else frames[self._row]

    def close(self) -> None:
        if self._leads:
            self.lockstep.env.close()


def adapted(env: Any) -> Any:
    """A vector's first copy, which is all that one environment's worth of work needs."""
    return OneCopy(Lockstep(env)) if isinstance(env, VectorEnv) else env


def _row_of(info: Mapping[str, Any], row: int) -> dict[str, Any]:
    """One copy's part of a vector's `info`, in which `_key` says which copies have `key`."""
    return {
        key: _row_of(value, row) if isinstance(value, Mapping) else value[row]
        for key, value in info.items()
        if (isinstance(value, Mapping) or np.ndim(value))
        and not str(key).startswith("_")
        and (f"_{key}" not in info or info[f"_{key}"][row])
    }


def _before_reset(_: Any, info: Mapping[str, Any]) -> Reset:
    final = {key: value for key, value in info.items() if key != "action_mask"}
    return info["final_obs"], info.get("final_info", final)
