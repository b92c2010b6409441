"""The live episodes of a batch: their scores, and a record from which to play them again."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from muzero_tf.envs.adapters.atari import UNSEEDED
from muzero_tf.envs.environment import TimeStep
from muzero_tf.envs.vector import batch

MAX_REPLAYED_STEPS = 10_000
_STEPS_BETWEEN_SLOW_SEEDS = 4_000

_log = logging.getLogger(__name__)


class Episodes:
    """Follows one episode in each environment.

    Environments are never pickled. An episode is saved as its seed and its actions. Where seeding
    is slow, several episodes follow from one seed, and are saved together.

    Attributes:
        state: the batch's current time step.
        by_player: `[B, players]` returns so far.
        lengths: `[B]` steps so far.
    """

    def __init__(self, envs: batch.EnvBatch, seeds: Sequence[int]) -> None:
        self._envs = envs
        self._all = np.arange(envs.size)
        self._seeds = np.array(seeds)
        shape = (MAX_REPLAYED_STEPS, envs.size, *envs.spec.action_shape)
        self._actions = np.zeros(shape, envs.spec.action_dtype)
        self.state = envs.reset(self._all, seeds)
        self.by_player = np.zeros((envs.size, envs.spec.players))
        self.lengths = np.zeros(envs.size, np.int64)
        self._since_seed = np.zeros(envs.size, np.int64)

    @property
    def returns(self) -> np.ndarray:
        """`[B]` scores so far: player 0's, or in a game that is no contest the players' mean."""
        return self.by_player[:, 0] if self._envs.spec.competitive else self.by_player.mean(axis=1)

    def step(self, actions: np.ndarray, rows: np.ndarray | None = None) -> TimeStep:
        """Takes one action in each of `rows`, by default all, and returns their outcomes."""
        rows, at = (self._all, slice(None)) if rows is None else (rows, rows)  # A slice is faster.
        outcome = self._envs.step(rows.tolist(), actions)
        self._actions[self._since_seed[at] % MAX_REPLAYED_STEPS, rows] = actions
        self._since_seed[at] += 1
        pay = outcome.player_rewards
        self.by_player[at] += pay if pay.size else outcome.reward[:, None]
        self.lengths[at] += 1
        self.state = outcome if rows is self._all else batch.replace_rows(self.state, rows, outcome)
        return outcome

    def restart(self, rows: np.ndarray, seeds: Sequence[int], may_follow: bool = False) -> None:
        """Starts new episodes in `rows`. With `may_follow`, a slow seed is mostly left out."""
        follows = self._since_seed[rows] < _STEPS_BETWEEN_SLOW_SEEDS
        follows &= may_follow and self._envs.slow_to_seed
        taken = np.where(follows, UNSEEDED, seeds).tolist()
        self.state = batch.replace_rows(self.state, rows, self._envs.reset(rows, taken))
        self._seeds[rows] = np.where(follows, self._seeds[rows], seeds)
        self._since_seed[rows] *= follows
        self.by_player[rows] = self.lengths[rows] = 0

    def get_state(self) -> dict[str, Any]:
        """Each episode's seed and actions, and the observation that they must lead to."""
        return {
            "seeds": self._seeds.copy(),
            "lengths": self._since_seed.copy(),
            "actions": self._actions[: self._since_seed.max()].copy(),
            "observation": {str(i): leaf for i, leaf in enumerate(self.state.observation)},
        }

    def replay(self, saved: Mapping[str, Any]) -> np.ndarray:
        """Plays saved episodes again. Returns the rows that failed, which need a restart."""
        too_long = saved["lengths"] > MAX_REPLAYED_STEPS
        lost = too_long.copy()
        lengths = np.where(lost, 0, saved["lengths"])
        # The episodes start so as to arrive together, since some batches cannot hold a copy still.
        for steps_left in range(lengths.max(), -1, -1):
            if len(starting := np.flatnonzero(lengths == steps_left)):
                self.restart(starting, saved["seeds"][starting])
            if not steps_left:
                break
            rows = np.flatnonzero((lengths >= steps_left) & ~lost)
            due = saved["actions"][self._since_seed[rows], rows]
            lost[rows] = ~self._envs.spec.allows(self.state.legal_actions[rows], due)
            if len(rows := rows[~lost[rows]]):
                outcome = self.step(saved["actions"][self._since_seed[rows], rows], rows)
                ended = rows[outcome.terminated | outcome.truncated]
                if self._envs.slow_to_seed and len(ended):
                    self.restart(ended, saved["seeds"][ended], may_follow=True)
                else:
                    lost[ended] = True
        for i, leaf in enumerate(self.state.observation):
            lost |= (leaf != saved["observation"][str(i)]).reshape(len(leaf), -1).any(axis=1)
        for rows, reason in [
            (too_long, f"were longer than {MAX_REPLAYED_STEPS:,} steps"),
            (lost & ~too_long, "did not repeat from their seed and actions"),
        ]:
            if rows.any():
                _log.warning(
                    "%d of %d live episodes %s. New episodes take their place, so this run will "
                    "differ from an undisturbed one.",
                    *(rows.sum(), len(rows), reason),
                )
        return np.flatnonzero(lost)
