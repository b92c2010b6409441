"""Shifts and changes of intensity."""

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

from muzero_tf.core.acting.history import History
from muzero_tf.core.learning.augmentation import augment
from muzero_tf.envs.spaces import leaves_of

ROWS = 200


def augmented(image, shift, intensity):
    """`[ROWS, 2, ...]`: two frames of the image, beside a vector that must not change."""
    space = spaces.Tuple([spaces.Box(0, 255, image.shape, np.uint8), spaces.Box(-9, 9, (3,))])
    frames = tf.constant(np.broadcast_to(image, (ROWS, 2, *image.shape))), tf.ones((ROWS, 2, 3))
    history = History(frames, tf.zeros((ROWS, 1), tf.int32))
    images, vectors = augment(
        leaves_of(space), history, tf.constant([0, 1]), shift, intensity
    ).frames
    np.testing.assert_array_equal(vectors, 1)
    np.testing.assert_array_equal(images[:, 0], images[:, 1])
    return images.numpy()[:, 0]


@pytest.mark.parametrize("shape", [(7, 7), (7, 7, 1), (1, 7, 7)])
def test_each_row_is_shifted_by_its_own_offset(shape):
    image = np.zeros((7, 7), np.uint8)
    image[3, 3] = 200
    _, ys, xs = np.nonzero(augmented(image.reshape(shape), 1, 0.0).reshape(ROWS, 7, 7) == 200)
    assert len(ys) == ROWS
    assert set(zip(ys, xs, strict=True)) == {(y, x) for y in (2, 3, 4) for x in (2, 3, 4)}


def test_intensity_is_one_bounded_factor_a_row():
    gains = augmented(np.full((4, 4), 100, np.uint8), 0, 0.1).reshape(ROWS, -1) / 100
    np.testing.assert_array_equal(gains.min(axis=1), gains.max(axis=1))
    assert gains.std() == pytest.approx(0.1, abs=0.02) and np.abs(gains - 1).max() < 0.2001
