"""Prioritised sampling and its update, in a large replay against a small one."""

import functools
import timeit

import numpy as np

from benchmarks.speed.pairs import heading, in_turn, ratios, row, spread
from muzero_tf.replay.buffer import ReplayBuffer, replay_columns
from muzero_tf.replay.segment import Segment
from muzero_tf.replay.table import Column

BATCH, CALLS = 128, 1000


def full_replay(capacity, rng):
    columns = replay_columns([Column((4,), np.float32)], 2, {})
    replay = ReplayBuffer(capacity, columns, alpha=0.5, beta=1.0, priority_floor=0.01)
    steps, envs = 100, 100
    never, seen = np.zeros((steps, envs), bool), np.zeros((steps + 1, envs, 4), np.float32)
    legal, zeros = np.ones((steps + 1, envs, 2), bool), np.zeros((steps, envs))
    finals = (seen[0, :0],), legal[0, :0]
    segment = Segment((seen,), legal, never, zeros, zeros, never, never, never, *finals, {}, 0)
    while len(replay.table) < capacity:
        replay.add(segment)
    replay.update_priorities(np.arange(capacity - envs), rng.exponential(size=capacity - envs))
    return replay


def seconds_a_call(replay, rng):
    def call():
        replay.update_priorities(replay.sample(BATCH, rng).ids, rng.exponential(size=BATCH))

    return timeit.timeit(call, number=CALLS) / CALLS


def large_replay(_):
    rng = np.random.default_rng(0)
    timers = [functools.partial(seconds_a_call, full_replay(n, rng), rng) for n in (10**5, 10**6)]
    small, large = in_turn(7, *timers)
    heading("µs at 100,000", "at 1,000,000", "Ratio")
    row(spread(small, 1e6), spread(large, 1e6), spread(ratios(large, small)))
