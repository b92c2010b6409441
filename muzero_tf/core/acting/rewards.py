"""The rewards that a learner is given, and what is worth saying about them."""

import numpy as np

from muzero_tf.core.config import EnvAgentConfig

_LONGEST_HORIZON = 1000  # Steps. It stands in for that of a discount of 1.
_FAINT = 0.05  # A reward that the discount shrinks to less than this share is out of sight.
_REWARDS_TO_JUDGE_BY = 10


def for_learning(
    config: EnvAgentConfig, rewards: np.ndarray, terminated: np.ndarray, steps_before: np.ndarray
) -> np.ndarray:
    """Takes `--reward_offset` from the rewards, and then applies `--reward_clip`.

    An episode that terminates early gives up the offsets of its remaining steps at once. So every
    return from an episode's start changes by the same amount, and the best policy stays the best.
    """
    if config.reward_offset:
        last = config.offset_steps or np.inf
        gamma = min(config.discount, 1 - 1 / _LONGEST_HORIZON)
        remaining = np.maximum(last - steps_before, 0)
        owed = np.where(terminated, (1 - gamma**remaining) / (1 - gamma), remaining > 0)
        rewards = rewards - config.reward_offset * owed
    limit = config.reward_clip or np.inf
    return rewards.clip(-limit, limit).astype(np.float32)


class HorizonWatch:
    """Notices when the largest rewards only ever come after a wait that the discount hides."""

    def __init__(self, discount: float, num_envs: int) -> None:
        self._discount, self._waited = discount, np.zeros(num_envs, int)
        self._largest, self._shortest_wait, self._count = 0.0, 0, 0

    def warnings(self, rewards: np.ndarray, ended: np.ndarray) -> dict[str, str]:
        """Takes in `[T, B]` steps. Returns a sentence by its topic, if there is cause for one."""
        for reward, over in zip(rewards, ended, strict=True):
            if reward.max() > 2 * self._largest:
                self._largest, self._count = reward.max(), 0
            if len(waits := self._waited[(reward > 0) & (2 * reward >= self._largest)]):
                self._shortest_wait = min([*waits, self._shortest_wait] if self._count else waits)
                self._count += len(waits)
            self._waited = np.where(over | (reward != 0), 0, self._waited + 1)
        weight = self._discount**self._shortest_wait
        if self._count < _REWARDS_TO_JUDGE_BY or weight >= _FAINT:
            return {}
        return {
            "horizon": f"The largest rewards, of about {self._largest:.4g}, come after "
            f"{self._shortest_wait} steps without any, and --discount={self._discount:g} shrinks "
            f"them to {weight:.2g} of their size. Start a run with "
            f"--discount={1 - 1 / (self._shortest_wait + 1):.4f}."
        }
