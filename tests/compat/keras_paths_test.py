"""Renaming Keras variables."""

import keras

from muzero_tf.compat.keras_paths import number_paths


def test_the_public_path_follows_the_new_name():
    layer = keras.layers.Dense(1)
    layer.build((None, 1))
    number_paths(layer.weights, "own")
    assert [variable.path for variable in layer.weights] == ["own/0/kernel", "own/1/bias"]
