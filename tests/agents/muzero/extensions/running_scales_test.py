"""Observations and rewards of any scale look alike to the networks."""

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

from muzero_tf.agents.muzero.extensions.deferred import layer
from muzero_tf.agents.muzero.extensions.running_scales import ObservationScales, RunningUnit
from tests.agents.muzero.tiny import spec_of


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e6])
def test_a_gamble_decodes_to_its_expectation_in_any_unit(scale):
    unit = layer(RunningUnit)()
    unit.update(scale * tf.constant([0.0, 1.0, 0.0]))
    unit.update(scale * tf.constant([-3.0]))
    assert unit.size().numpy() == pytest.approx(2 * scale)
    for support in unit.supports():
        outcomes = scale * tf.constant([-1.0, -1.0, 0.3, 500.0])
        probs = support.encode(outcomes)
        np.testing.assert_allclose(tf.reduce_sum(probs, 1), 1, rtol=1e-5)
        mean = support.decode(tf.reduce_mean(probs, 0))
        assert mean.numpy() == pytest.approx(scale * 498.3 / 4, rel=1e-4)
        assert abs(support.decode(tf.nn.softmax(support.log_prior))) < 1e-4 * scale


def test_a_rare_jackpot_is_not_clipped():
    unit = layer(RunningUnit)()
    unit.update(tf.concat([tf.fill([100_000], -0.001), [100.0]], 0))
    support = unit.supports()[1]
    assert support.decode(support.encode(tf.constant(100.0))).numpy() == pytest.approx(
        100, rel=1e-4
    )


@pytest.mark.parametrize(("scale", "shift"), [(1e-7, 0.0), (1e3, 5e3)])
def test_only_quantities_are_standardised(scale, shift):
    space = spaces.Tuple([spaces.Box(-np.inf, np.inf, (2,)), spaces.Discrete(3)])
    scales = layer(ObservationScales)(spec_of(space), grid=None)
    observation = np.float32([[-1, 7], [1, 7]]) * scale + shift, np.int32([0, 2])
    scales.update(tuple(map(tf.constant, observation)))
    quantities, categories = scales.standardize(observation)
    np.testing.assert_allclose(quantities, [[-1, 0], [1, 0]], atol=1e-3)
    assert categories.tolist() == [0, 2]
