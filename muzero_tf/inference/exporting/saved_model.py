"""Writes a saved agent as a SavedModel, loads that again, and times it."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from muzero_tf.compat.tracing import traced
from muzero_tf.core.contract import Signature
from muzero_tf.storage import models

_TIMED_BATCHES = (1, 64)
_TIMED_CALLS, _TIMED_SECONDS = 30, 1.0


def write(
    signatures: Mapping[str, Signature],
    variables: Sequence[tf.Variable],
    xla: bool,
    output: Path,
    metadata: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Returns the part of `export --json` that describes the model."""
    models.require_own_folder(output)
    # TensorFlow reads a path as a pattern, in which `[` and `*` have a meaning. So it is given a
    # plain one, and the model is then copied to its place.
    with tempfile.TemporaryDirectory(prefix="export-", ignore_cleanup_errors=True) as plain:
        save(signatures, variables, xla, Path(plain, "model"))
        model = tf.saved_model.load(os.path.join(plain, "model"))
        loaded = [model.signatures[name] for name in signatures]
        result = described(
            signatures,
            [each.structured_outputs for each in loaded],
            lambda inputs: {name: x.numpy() for name, x in loaded[0](**inputs).items()},
        )
        models.write_folder(Path(plain, "model"), output, metadata)
    return result


def described(
    signatures: Mapping[str, Signature], outputs: Sequence[Mapping[str, Any]], run: Callable
) -> dict[str, Any]:
    """The signatures, and an example and the latency of the first, which `run` calls."""
    name, first = next(iter(signatures.items()))
    return {
        "signatures": {
            key: {"inputs": _described(signature.inputs), "outputs": _described(own)}
            for (key, signature), own in zip(signatures.items(), outputs, strict=True)
        },
        "example": {
            "signature_name": name,
            "inputs": {key: value.tolist() for key, value in first.example.items()},
        },
        "milliseconds": {str(n): _milliseconds(run, first.example, n) for n in _TIMED_BATCHES},
    }


def save(
    signatures: Mapping[str, Signature], variables: Sequence[tf.Variable], xla: bool, path: Path
) -> None:
    """Writes the folder `path`."""
    module = tf.Module()
    module.weights = list(variables)  # A module does not see the variables of Keras layers.
    functions = {
        name: traced(signature.function, jit_compile=xla).get_concrete_function(**signature.inputs)
        for name, signature in signatures.items()
    }
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    try:
        tf.saved_model.save(module, str(path), functions, options)
    except (tf.errors.ResourceExhaustedError, tf.errors.UnknownError) as error:  # As of the disk.
        raise OSError(error.message) from None


def _milliseconds(function: Any, example: Mapping[str, np.ndarray], size: int) -> float:
    """The median time of a call, after one that prepares the graph."""
    batch = {name: np.repeat(values, size, axis=0) for name, values in example.items()}
    function(batch)
    seconds: list[float] = []
    while len(seconds) < _TIMED_CALLS and sum(seconds) < _TIMED_SECONDS:
        began = time.perf_counter()
        function(batch)
        seconds.append(time.perf_counter() - began)
    return 1000 * statistics.median(seconds)


def _described(specs: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        name: {"dtype": spec.dtype.name, "shape": spec.shape.as_list()}
        for name, spec in specs.items()
    }
