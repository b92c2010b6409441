import itertools

import numpy as np
import pytest
import tensorflow as tf

from muzero_tf.ops import hashing

COUNT = 100_000
# Callers derive seeds by adding small numbers and by swapping the halves.
SEEDS = [(0, 0), (0, 1), (1, 0), (1, 1), (2, 2), (-1, -1), (2**32, 0), (0, 2**32)]


def draw(seed, dtype=tf.int64):
    return hashing.uniform([COUNT], tf.constant(seed, dtype)).numpy()


@pytest.mark.parametrize("seed", SEEDS)
def test_pairs_of_neighbours_fill_the_square_evenly(seed):
    u = draw(seed)
    assert 0 < u.min() < u.max() < 1
    counts = np.histogram2d(u[::2], u[1::2], bins=10, range=[[0, 1]] * 2)[0]
    chi_square = np.sum((counts - counts.mean()) ** 2) / counts.mean()
    assert 50 < chi_square < 165  # With 99 degrees of freedom, each tail holds under 1 in 10,000.


def test_close_seeds_are_uncorrelated():
    for first, second in itertools.combinations(map(draw, SEEDS), 2):
        assert abs(np.corrcoef(first, second)[0, 1]) < 4.5 / COUNT**0.5


def test_one_place_is_uniform_over_consecutive_seeds():
    seeds = tf.stack([tf.range(20_000)] * 2, axis=1)
    u = tf.function(lambda: tf.map_fn(lambda x: hashing.uniform([1], x), seeds, tf.float32))()
    assert np.abs(np.sort(u[:, 0]) - np.linspace(0, 1, len(u))).max() < 2 / len(u) ** 0.5


def test_xla_and_int32_seeds_give_the_same_numbers():
    compiled = tf.function(lambda seed: hashing.uniform([COUNT], seed), jit_compile=True)
    np.testing.assert_array_equal(compiled(tf.constant([3, -4])), draw((3, -4)))
