"""Lets `--help` read an extension's flags without waiting seconds for TensorFlow.

`tf`, `keras` and `base` are imported on their first use. A class in an extension's file has its
real base only for the type checker, and gets it at run time from `mixed`.
"""

import functools
import importlib
from typing import TYPE_CHECKING, Any


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # Tools that look through a module's globals ask for these.
            raise AttributeError(attribute)
        return getattr(importlib.import_module(self._name), attribute)


if TYPE_CHECKING:
    import keras
    import tensorflow as tf
    from keras import Layer

    from muzero_tf.agents.muzero.diagnostics.metrics import Logged as Extension
    from muzero_tf.agents.muzero.extensions import base
    from muzero_tf.agents.muzero.model import LearnedModel
else:
    Extension = Layer = LearnedModel = object
    keras, tf, base = map(_Module, ("keras", "tensorflow", f"{__package__}.base"))


def mixed(*classes: type) -> Any:
    """The class that inherits from all of these, in order."""
    return type(classes[0].__name__, classes, {})


def layer(kind: type) -> Any:
    """A subclass of `Layer`, as a real Keras layer."""
    return mixed(kind, keras.Layer)
