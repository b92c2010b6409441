"""A segment as the networks read it: a row for each environment, with its frames stacked."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf.agents.actor_critic.networks import Seen
from muzero_tf.core.acting.history import History
from muzero_tf.replay.segment import Segment


class Rollout(NamedTuple):
    """T steps of B environments.

    Attributes:
        seen: the T + 1 states before each step and after the last.
        action: `[B, T, ...]`.
        behaviour: `[B, T, ...]` the policy's outputs when it acted.
        reward: `[B, T]` in the units of the first value head.
        terminated: `[B, T]`.
        truncated: `[B, T]`.
        final_value: `[B, T]` at a time limit, the value of the true last observation.
    """

    seen: Seen
    action: np.ndarray
    behaviour: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    final_value: np.ndarray

    def transitions(self, values: tf.Tensor, discount: float) -> dict[str, tf.Tensor]:
        """The time-major arguments of GAE and V-trace, from the `[B, T + 1]` values of `seen`."""
        by_row = {
            "r_t": self.reward,
            "discount_t": tf.where(self.terminated, 0.0, discount),
            "v_tm1": values[:, :-1],
            "v_t": tf.where(self.truncated, self.final_value, values[:, 1:]),
            "episode_end_t": self.terminated | self.truncated,
        }
        return tf.nest.map_structure(tf.transpose, by_row)


def states_seen(segment: Segment) -> Seen:
    """Rebuilds what the policy saw, from its memory before the segment and from single frames."""
    *past, state = segment.memory
    first = np.vstack([segment.first, segment.terminated[-1] | segment.truncated[-1]]).T
    frames = [leaf.swapaxes(0, 1) for leaf in segment.observation]
    remembered = np.zeros((len(first), 0), bool)  # [B, H] whether each past frame exists.
    if past:
        *past_frames, actions = past
        frames = [np.concatenate(pair, axis=1) for pair in zip(past_frames, frames, strict=True)]
        remembered = actions.reshape(*actions.shape[:2], -1)[..., 0] >= 0
    times, length = np.arange(first.shape[1]), remembered.shape[1]
    windows = times[:, None] + np.arange(length + 1)  # [T + 1, H + 1] places in `frames`.
    began = np.maximum.accumulate(np.where(first, times, -remembered.sum(axis=1)[:, None]), axis=1)
    exists = windows[:, :-1] - length >= began[..., None]
    history = History(tuple(leaf[:, windows] for leaf in frames), exists.astype(np.int32) - 1)
    return Seen(history, segment.legal_actions.swapaxes(0, 1), first, state)
