"""One gradient step, in literal numbers."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from muzero_tf import ops
from muzero_tf.core.learning.train_step import Optimized, TrainStep


@pytest.mark.parametrize(
    ("max_norm", "per_tensor", "clipped"),
    [(10.0, False, [3.0, 4.0]), (2.5, False, [1.5, 2.0]), (3.5, True, [3.0, 3.5])],
)
def test_it_clips_steps_at_the_scheduled_rate_and_then_calls_after(max_norm, per_tensor, clipped):
    weights = [keras.Variable(tf.zeros(1)) for _ in range(2)]
    seen_after = tf.Variable([0.0, 0.0])
    optimizer = ops.SGDW(learning_rate=100.0)

    def loss(batch, _):
        return tf.reduce_mean(batch[:, 0] * weights[0] + batch[:, 1] * weights[1]), batch[:, 0]

    train_step = TrainStep(
        tf.distribute.get_strategy(),
        loss,
        [Optimized(weights, optimizer, lambda step: 1 / tf.cast(step, tf.float32))],
        max_norm=max_norm,
        clip_per_tensor=per_tensor,
        after=lambda: seen_after.assign(tf.concat(weights, 0)),
    )
    batch = tf.constant([[2.0, 8.0], [4.0, 0.0]])  # The gradient is its mean row, (3, 4).
    for step, expected_rate, distance in [(2, 0.5, 0.5), (4, 0.25, 0.75)]:
        details, norms, rate = train_step.compiled(batch, tf.constant(step, tf.int64))
        np.testing.assert_array_equal(details, [2, 4])
        np.testing.assert_allclose(norms, [3, 4], rtol=1e-6)
        assert float(rate) == expected_rate
        np.testing.assert_allclose(seen_after, -distance * np.array(clipped), rtol=1e-6)
