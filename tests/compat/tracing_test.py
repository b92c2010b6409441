"""Direct calls of traced functions."""

import numpy as np
import tensorflow as tf

from muzero_tf.compat.tracing import Compiled


def test_it_traces_once_for_each_nest_shape_and_type():
    double = Compiled(lambda nest: tf.nest.map_structure(lambda x: 2 * x, nest))
    ones = np.ones(2, np.float32)
    for nest in [{"a": ones}, {"a": 3 * ones}, {"b": ones}, {"b": ones[:1]}, {"b": np.arange(2)}]:
        np.testing.assert_equal(double(nest), {name: 2 * x for name, x in nest.items()})
    assert double.traces == 4
