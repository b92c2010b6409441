"""Writes a saved agent as a SavedModel, loads that again, and times it."""

import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from muzero_tf.compat.tracing import traced
from muzero_tf.core.contract import Signature
from muzero_tf.errors import UserError
from muzero_tf.inference.config import ExportConfig
from muzero_tf.inference.snapshot import EnvSnapshot, Snapshot

_MODEL_FILES = {"saved_model.pb", "fingerprint.pb", "variables", "assets"}
_TIMED_BATCHES = (1, 64)
_TIMED_CALLS, _TIMED_SECONDS = 30, 1.0


def export(config: ExportConfig, snapshot: Snapshot) -> dict[str, Any]:
    """Returns what `export --json` prints. An earlier model is replaced only by a whole new one."""
    output = Path(config.output or Path(config.run_dir, "export")).expanduser()
    _require_free(output)
    signatures = snapshot.signatures(config.xla)
    try:
        output.resolve().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=output.resolve().parent) as scratch:
            _save(signatures, snapshot.variables, config.xla, Path(scratch, "model"))
            loaded = tf.saved_model.load(os.path.join(scratch, "model"))
            name = next(iter(signatures))
            latency = {
                str(size): _milliseconds(loaded.signatures[name], signatures[name].example, size)
                for size in _TIMED_BATCHES
            }
            if output.exists():
                output.resolve().rename(Path(scratch, "replaced"))
            shutil.move(Path(scratch, "model"), output.resolve())
    except (OSError, tf.errors.ResourceExhaustedError) as error:
        raise UserError(f"--output={output} cannot be written: {error}") from None
    return {
        "output": str(output),
        "checkpoint": config.checkpoint,
        "env_steps": snapshot.env_steps,
        "signatures": {
            key: {
                "inputs": _described(signature.inputs),
                "outputs": _described(loaded.signatures[key].structured_outputs),
            }
            for key, signature in signatures.items()
        },
        "example": {
            "signature_name": name,
            "inputs": {key: value.tolist() for key, value in signatures[name].example.items()},
        },
        "milliseconds": latency,
        "search_left_out": isinstance(snapshot, EnvSnapshot) and snapshot.policy.needs_simulator,
    }


def _require_free(output: Path) -> None:
    if output.is_file():
        raise UserError(f"--output={output} is a file. Give a folder.")
    held = {path.name for path in output.iterdir()} if output.exists() else set()
    if others := sorted(held - _MODEL_FILES if "saved_model.pb" in held else held):
        raise UserError(
            f"--output={output} holds other things than a model, such as {others[0]}. Choose a new "
            "or empty folder."
        )
    if output.resolve() == Path.cwd():
        raise UserError("--output cannot be the current folder. Name one inside it.")


def _save(
    signatures: Mapping[str, Signature], variables: Sequence[tf.Variable], xla: bool, path: Path
) -> None:
    module = tf.Module()
    module.weights = list(variables)  # A module does not see the variables of Keras layers.
    functions = {
        name: traced(signature.function, jit_compile=xla).get_concrete_function(**signature.inputs)
        for name, signature in signatures.items()
    }
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(path), functions, options)


def _milliseconds(function: Any, example: Mapping[str, np.ndarray], size: int) -> float:
    """The median time of a call, after one that prepares the graph."""
    batch = {name: tf.repeat(values, size, axis=0) for name, values in example.items()}
    function(**batch)
    seconds: list[float] = []
    while len(seconds) < _TIMED_CALLS and sum(seconds) < _TIMED_SECONDS:
        began = time.perf_counter()
        tf.nest.map_structure(lambda x: x.numpy(), function(**batch))
        seconds.append(time.perf_counter() - began)
    return 1000 * statistics.median(seconds)


def _described(specs: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        name: {"dtype": spec.dtype.name, "shape": spec.shape.as_list()}
        for name, spec in specs.items()
    }
