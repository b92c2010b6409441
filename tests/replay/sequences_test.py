import numpy as np

from muzero_tf.replay.buffer import ReplayBuffer
from muzero_tf.replay.sequences import SPAN, sample_around
from tests.replay.recorded_play import COLUMNS, Play


def filled():
    replay = ReplayBuffer(150, COLUMNS, alpha=1, beta=1, priority_floor=0.1)
    play = Play(terminate=0.03, truncate=0.02)
    for _ in range(10):  # It wraps.
        replay.add(play.segment(10))
    return replay


def test_rows_are_as_likely_as_without_a_memory():
    replay, rng = filled(), np.random.default_rng(0)
    ids = np.unique(replay.sample(5000, rng).ids)
    replay.update_priorities(ids, rng.uniform(0.5, 4, len(ids)))
    sample = sample_around(replay, replay.sample(20_000, rng).ids, 8, 4, 2, rng)
    wanted = replay.priorities_in(np.arange(150))
    shares = np.bincount(sample.ids % 150, minlength=150) / len(sample.ids)
    np.testing.assert_allclose(shares, wanted / wanted.sum(), rtol=0.25)
    unbiased = np.bincount(sample.ids % 150, sample.weights, 150)[wanted > 0]
    np.testing.assert_allclose(unbiased, unbiased.mean(), rtol=0.25)


def test_a_sequence_holds_what_comes_before_and_after_each_of_its_rows():
    replay, rng = filled(), np.random.default_rng(0)
    sample = sample_around(replay, replay.sample(100, rng).ids, 4, 6, 3, rng)
    assert sample.sequences.shape == (100, 6 + SPAN + 3)
    paths = np.hstack([replay.precede(sample.ids % 150, 6), replay.follow(sample.ids, 3).slots.T])
    for path, sequence in zip(paths, sample.sequences.repeat(4, axis=0), strict=True):
        own, whole = (" ".join(map(str, ["", *dict.fromkeys(x), ""])) for x in (path, sequence))
        assert own in whole
