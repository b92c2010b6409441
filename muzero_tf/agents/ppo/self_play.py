"""Advantages where players take turns. Each one's steps make a trajectory of their own."""

import numpy as np

from muzero_tf.replay.segment import Segment


def advantages_by_player(
    segment: Segment, rewards: np.ndarray, values: np.ndarray, discount: float, lambda_: float
) -> np.ndarray:
    """`[T, B]` GAE, from `[T, B, players]` rewards and the movers' `[T + 1, B]` values.

    A step earns all that its player is paid until that one moves again, and the discount counts
    that player's turns. A time limit shows only one player its state, so there each one's last
    value stands in for the next. A step whose sequel lies past the segment has no advantage.
    """
    assert segment.to_play is not None
    rows, advantages = np.arange(rewards.shape[1]), np.zeros_like(values[:-1])
    # `[B, players]` each: what has been paid since, and the value and advantage of the next turn.
    paid, next_value, next_advantage = np.zeros((3, *rewards.shape[1:]), np.float32)
    is_cut, is_known = np.zeros((2, *rewards.shape[1:]), bool)
    last = rows, segment.to_play[-1]
    next_value[last], is_known[last] = values[-1], True
    for t in reversed(range(len(rewards))):
        ended, own = segment.terminated[t] | segment.truncated[t], (rows, segment.to_play[t])
        paid[ended] = next_value[ended] = next_advantage[ended] = 0
        is_known[ended], is_cut[ended] = True, segment.truncated[t, ended, None]
        paid += rewards[t]
        later = np.where(is_cut[own], values[t], next_value[own]) + lambda_ * next_advantage[own]
        advantages[t] = is_known[own] * (paid[own] + discount * later - values[t])
        paid[own], next_value[own], next_advantage[own] = 0, values[t], advantages[t]
        is_cut[own], is_known[own] = False, True
    return advantages
