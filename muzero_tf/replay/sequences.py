"""Draws rows of replay in groups, each with the stretch of its episode that a memory must read."""

import numpy as np

from muzero_tf.replay.buffer import ReplayBuffer, Sample

SPAN = 16  # The steps of an episode that one group's rows are drawn from.


def sample_around(
    replay: ReplayBuffer,
    anchors: np.ndarray,
    group: int,
    before: int,
    after: int,
    rng: np.random.Generator,
) -> Sample:
    """Lays a span over each of S anchor rows at random, and draws `group` of its rows by priority.

    That is a step of Gibbs sampling, so each row is exactly as likely as it is to be an anchor.
    The sample's `sequences` are the spans, with so many steps `before` and `after`. At an end of
    its episode, a sequence repeats the slot there.
    """
    earlier = replay.precede(anchors % replay.table.capacity, before + SPAN - 1)
    chain = np.hstack([earlier, replay.follow(anchors, SPAN + after - 1).slots[1:].T])
    places = rng.integers(SPAN, size=(len(anchors), 1)) + np.arange(before + SPAN + after)
    sequences = np.take_along_axis(chain, places, axis=1)
    spans = sequences[:, before : before + SPAN]
    sums = np.cumsum(replay.priorities_in(spans) * (np.diff(spans, prepend=-1) != 0), axis=1)
    strata = (np.arange(group) + rng.random((len(anchors), group))) / group * sums[:, -1:]
    chosen = (sums[:, None, :-1] <= strata[..., None]).sum(axis=2)
    return replay.weighted(np.take_along_axis(spans, chosen, axis=1).ravel())._replace(
        sequences=sequences
    )
