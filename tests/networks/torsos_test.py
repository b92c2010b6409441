"""The encoders of observations."""

import numpy as np
import pytest
import tensorflow as tf

from muzero_tf.networks import torsos


@pytest.mark.parametrize(
    ("grid", "expected"),
    [((1, 5), (1, 5)), ((19, 19), (19, 19)), ((84, 84), (6, 6)), ((210, 160), (7, 5))],
)
def test_boards_keep_their_size_and_large_images_shrink(grid, expected):
    torso = torsos.ResidualTorso(grid, 4, 1, np.random.default_rng(0), "torso")
    assert torso(planes=tf.ones((2, *grid, 3)), vector=None).shape == (2, *expected, 4)


def test_an_image_with_no_vector_builds_without_a_warning(recwarn):
    torso = torsos.ResidualTorso((3, 3), 4, 1, np.random.default_rng(0), "torso")
    torso(planes=tf.ones((1, 3, 3, 1)), vector=None)
    assert [str(warning.message) for warning in recwarn] == []


def test_every_cell_sees_the_vector():
    torso = torsos.ResidualTorso((7, 7), 8, 1, np.random.default_rng(0), "torso")
    first, second = torso(planes=tf.zeros((2, 7, 7, 1)), vector=tf.eye(2)).numpy()
    assert np.abs(first - second).max(axis=-1).min() > 0.01


def test_every_block_of_an_mlp_is_tracked_and_used():
    torso = torsos.MlpTorso(8, 3, np.random.default_rng(0), "torso")
    with tf.GradientTape() as tape:
        first_unit = torso(planes=None, vector=tf.eye(4))[:, 0]
    gradients = tape.gradient(first_unit, torso.trainable_variables)
    assert [bool(np.any(gradient)) for gradient in gradients] == [True] * (2 + 3 * 4)


@pytest.mark.parametrize("kernel_size", [(3, 3), (1, 3)])
def test_a_product_with_patches_is_the_convolution(kernel_size):
    images = tf.random.stateless_normal((2, 5, 7, 3), (0, 1))
    layer = torsos.PatchConvolution(4, kernel_size)
    np.testing.assert_allclose(
        layer(images), tf.nn.conv2d(images, layer.kernel, 1, "VALID"), atol=1e-5
    )
