"""Products in training, which rest on private names of TensorFlow and NumPy."""

import numpy as np
import pytest
import tensorflow as tf

from muzero_tf.compat import products


def results(shape, jit_compile):
    """The outputs and all three gradients, in training and then as plain products give them."""
    rng, (rows, inputs, outputs) = np.random.default_rng(0), shape
    sizes = (rows, inputs), (inputs, outputs), (outputs,)
    x, kernel, scales = factors = [tf.constant(rng.normal(size=s), tf.float32) for s in sizes]

    def differentiated():
        with tf.GradientTape() as tape:
            tape.watch(factors)
            y = products.scaled(products.matmul(x, kernel), scales)
            loss = tf.reduce_sum(y * y)
        return [y, *tape.gradient(loss, factors)]

    trained = tf.function(products.for_training()(differentiated), jit_compile=jit_compile)
    return trained(), differentiated()


@pytest.mark.parametrize(
    ("shape", "jit_compile", "error"),
    [((64, 48, 32), True, 1e-2), ((64, 5, 48), True, 1e-5), ((64, 48, 32), False, 1e-5)],
)
def test_only_a_wide_compiled_product_may_be_rounded(shape, jit_compile, error):
    for found, wanted in zip(*results(shape, jit_compile), strict=True):
        assert found.dtype == tf.float32
        assert np.linalg.norm(found - wanted) < error * np.linalg.norm(wanted)


def test_a_processor_without_bfloat16_rounds_nothing(monkeypatch):
    assert "AVX512BF16" in products.__cpu_features__
    monkeypatch.setattr(products, "__cpu_features__", {})
    for found, wanted in zip(*results((64, 48, 32), True), strict=True):
        assert np.linalg.norm(found - wanted) < 1e-5 * np.linalg.norm(wanted)
