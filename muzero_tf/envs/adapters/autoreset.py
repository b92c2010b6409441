"""When a `VectorEnv` resets its copies: what it declares, and whether it does so.

Under the wrong mode, the first step of every episode is lost or made up.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

from muzero_tf.errors import UserError

_LINE = 'metadata = {{"autoreset_mode": gymnasium.vector.AutoresetMode.{}}}'
_MODES = (
    f"In its class, write one of these lines:\n  {_LINE.format('NEXT_STEP')}  # The step after an "
    f"end only resets the copy.\n  {_LINE.format('SAME_STEP')}  # The last step resets it too, and "
    f'gives info["final_obs"].\n  {_LINE.format("DISABLED")}  # It waits for '
    'reset(options={"reset_mask": ...}).'
)
_FINAL_KEYS = ("final_obs", "final_observation", "terminal_observation")
_ENOUGH_ENDS = 16  # By chance, an episode may begin where the one before it ended.

Rows = Sequence[Any]  # By copy, an observation and its `info`.


def declared_mode(env: VectorEnv) -> AutoresetMode:
    """Refuses a vector that declares none."""
    # Vectors of one class of environment share their metadata, so the attribute is surer.
    declared = getattr(env.unwrapped, "autoreset_mode", env.metadata.get("autoreset_mode"))
    try:
        return AutoresetMode(declared)
    except ValueError:
        problem = "does not say" if declared is None else f"gives {declared!r} for"
        raise UserError(f"{_name(env)} {problem} when it resets its copies. {_MODES}") from None


class ModeCheck:
    """Refuses a vector as soon as its steps contradict its mode."""

    def __init__(self, env: VectorEnv, mode: AutoresetMode) -> None:
        self._env, self._mode = env, mode
        self._is_known = isinstance(env.unwrapped, SyncVectorEnv | AsyncVectorEnv)
        self._may_shift_rewards = _has_reward_wrapper(env)
        self._unchanged: set[int] = set()  # Copies that ended, and still showed the last state.
        self._starts: list[Any] = []
        self._late_resets, self._resets_at_once = 0, False

    def reset(self, resets: Rows) -> None:
        """Takes how every copy has begun an episode."""
        self._starts = [observation for observation, _ in resets]
        self._unchanged.clear()

    def step(self, resets: Rows, after: Rows, rewards: Any, ended: np.ndarray) -> None:
        """Takes how each episode began, or None if this step was to begin it, and the step."""
        if self._is_known:
            return
        if self._mode == AutoresetMode.SAME_STEP:
            return self._same_step(after, rewards, ended)
        for i in np.flatnonzero(ended).tolist():
            if given := [key for key in _FINAL_KEYS if after[i][1].get(key) is not None]:
                self._refuse(f'it gives info["{given[0]}"], as one that resets in the same step')
        for i, opening in enumerate(resets):
            if opening is None and (ended[i] or (rewards[i] and not self._may_shift_rewards)):
                self._refuse(
                    "the step after an end has a reward or another end. A step that only resets "
                    "must give 0, False and False"
                )

    def partial_reset(self, before: Rows, after: Rows, mask: np.ndarray) -> None:
        """Takes what the copies showed on either side of a reset with this mask."""
        if not self._is_known and not all(
            _same(before[i][0], after[i][0]) for i in np.flatnonzero(~mask).tolist()
        ):
            self._refuse(
                'its reset changes the observations of copies that options["reset_mask"] leaves '
                "out. It must return those as they were"
            )

    def _same_step(self, after: Rows, rewards: Any, ended: np.ndarray) -> None:
        for i in self._unchanged:
            # A task may carry its state into the next episode, but then this step is a real one.
            self._resets_at_once |= bool(rewards[i]) and not ended[i]
            self._late_resets += 1
        self._unchanged.clear()
        for i in np.flatnonzero(ended).tolist():
            observation, info = after[i]
            if info.get("final_obs") is None:
                self._refuse(
                    'an episode ended without info["final_obs"], its last observation, which '
                    "that mode must give"
                )
            if self._resets_at_once or not _same(observation, info["final_obs"]):
                self._resets_at_once = True
            elif not _same(observation, self._starts[i]):  # A round trip ends at its start.
                self._unchanged.add(i)
        if self._late_resets >= _ENOUGH_ENDS and not self._resets_at_once:
            self._refuse(
                'at every end its observation equals info["final_obs"]. The observation must be '
                'the first of the new episode, and info["final_obs"] a copy of the last of the old'
            )

    def _refuse(self, reason: str) -> NoReturn:
        raise UserError(f"{_name(self._env)} declares {self._mode.name}, but {reason}. {_MODES}")


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, Mapping):
        return all(_same(part, other[key]) for key, part in one.items())
    if isinstance(one, tuple):
        return all(map(_same, one, other))
    return np.array_equal(one, other)


def _has_reward_wrapper(env: Any) -> bool:
    """Any wrapper with a `step` of its own may add to the 0 of a step that only resets."""
    while env is not env.unwrapped:
        if type(env).step is not VectorWrapper.step:
            return True
        env = env.env
    return False


def _name(env: VectorEnv) -> str:
    return f"The VectorEnv {type(env.unwrapped).__name__}"
