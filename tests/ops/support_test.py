"""The value transform and two-hot encoding, in literal numbers."""

import numpy as np
import pytest
import tensorflow as tf

from muzero_tf import ops

X = [0.0, 3.0, -3.0, 99.0, -99.0]
H_OF_X = [0.0, 1.003, -1.003, 9.099, -9.099]


def test_the_transform_and_its_inverse_keep_the_sign(variant):
    np.testing.assert_allclose(variant(ops.signed_hyperbolic)(tf.constant(X)), H_OF_X, rtol=1e-6)
    np.testing.assert_allclose(variant(ops.signed_parabolic)(tf.constant(H_OF_X)), X, rtol=1e-6)


def test_the_round_trip_keeps_float32_precision_near_zero(variant):
    sizes = np.logspace(-8, 6, 29, dtype=np.float32)
    x = np.concatenate([sizes, -sizes])
    round_trip = variant(lambda x: ops.signed_parabolic(ops.signed_hyperbolic(x)))
    np.testing.assert_allclose(round_trip(tf.constant(x)), x, rtol=2e-6)


def test_two_hot_shares_between_neighbours_and_clips(variant):
    x = tf.constant([[0.5, -1.0, 2.0], [4.0, 9.0, -9.0]])
    probs = variant(ops.to_two_hot)(x, -2.0, 4.0, 4)
    expected = [
        [[0, 0.75, 0.25, 0], [0.5, 0.5, 0, 0], [0, 0, 1, 0]],
        [[0, 0, 0, 1], [0, 0, 0, 1], [1, 0, 0, 0]],
    ]
    np.testing.assert_allclose(probs, expected, atol=1e-6)
    means = variant(ops.from_two_hot)(probs, -2.0, 4.0)
    np.testing.assert_allclose(means, [[0.5, -1, 2], [4, 4, -2]], atol=1e-6)


def test_a_support_applies_the_transform(variant):
    support = ops.Support(-2, 2, 5)
    probs = variant(support.encode)(tf.constant([3.0, -3.0]))
    np.testing.assert_allclose(probs, [[0, 0, 0, 0.997, 0.003], [0.003, 0.997, 0, 0, 0]], atol=1e-6)
    np.testing.assert_allclose(variant(support.decode)(probs), [3, -3], rtol=1e-5)


@pytest.mark.parametrize("arguments", [(-1, 1, 1), (1, 1, 3), (2, 1, 3)])
def test_a_degenerate_support_is_refused(arguments):
    with pytest.raises(ValueError, match="A support needs"):
        ops.Support(*arguments)


@pytest.mark.parametrize("points", [ops.REWARD_POINTS, ops.VALUE_POINTS])
@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e6])
def test_on_a_geometric_support_a_gamble_decodes_to_its_expectation(points, scale):
    support = ops.GeometricSupport(points, lambda: 2 * scale)
    probs = support.encode(scale * tf.constant([-1.0, -1.0, 0.3, 500.0]))
    np.testing.assert_allclose(tf.reduce_sum(probs, 1), 1, rtol=1e-5)
    mean = support.decode(tf.reduce_mean(probs, 0))
    assert mean.numpy() == pytest.approx(scale * 498.3 / 4, rel=1e-4)
    assert abs(support.decode(tf.nn.softmax(support.log_prior))) < 1e-4 * scale
