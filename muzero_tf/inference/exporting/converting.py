"""Converts a signature to LiteRT or ONNX, and checks the result in that format's own runtime."""

import contextlib
import importlib
import json
import logging
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf.compat.tracing import traced
from muzero_tf.core.contract import Signature
from muzero_tf.errors import UserError, needing_extra
from muzero_tf.inference.exporting import metadata, saved_model
from muzero_tf.inference.exporting.agreement import ROWS, Arrays, ParityCheck
from muzero_tf.inference.snapshot import EnvSnapshot
from muzero_tf.ops import portable
from muzero_tf.storage import models

_ONNX_OPSET = 18


class Unconvertible(UserError):
    """The format lacks something that the graph needs, or its runtime gives other results."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"{name} cannot hold this agent: {cause}. Use --format=saved_model.")


class Format(NamedTuple):
    """`convert` gives a model's bytes, and `open` the function that its runtime makes of them."""

    name: str
    suffix: str
    modules: tuple[str, ...]
    convert: Callable[[Signature, EnvSnapshot], bytes]
    open: Callable[[bytes], Callable[[Arrays], Arrays]]


def write(kind: Format, signature: Signature, snapshot: EnvSnapshot, path: Path) -> dict[str, Any]:
    """Returns the part of `export --json` that describes the model."""
    with needing_extra(kind.name.lower(), f"--format={kind.name.lower()}"):
        for module in kind.modules:
            importlib.import_module(module)
    models.require_own_file(path)
    check = ParityCheck(signature, snapshot)
    try:
        with portable.simple_forms(), _quiet():
            model = models.sealed(kind.convert(signature, snapshot))
        run = kind.open(model)
        answers = run(check.requests)
    except OSError:
        raise
    except Exception as error:  # The converters and runtimes share no class of error.
        lacking = re.search(r"TF Select ops: (.*)|No Op registered for (\w+)", str(error))
        cause = f"it lacks {lacking[1] or lacking[2]}" if lacking else str(error).strip()[:200]
        raise Unconvertible(kind.name, cause) from None
    wrong, near_ties = check.differences(answers)
    if wrong:
        cause = f"its runtime did not give the agent's result on {wrong} of {ROWS} observations"
        raise Unconvertible(kind.name, cause)
    outputs = {k: tf.TensorSpec((None, *x.shape[1:]), x.dtype) for k, x in answers.items()}
    described = saved_model.described({"serving_default": signature}, [outputs], run)
    models.write_file(model, path)
    checked = {"observations": ROWS, "from_the_run": check.real_rows, "near_ties": near_ties}
    return described | {"agreement": 1 - near_ties / ROWS, "checked": checked}


def _to_litert(signature: Signature, snapshot: EnvSnapshot) -> bytes:
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    with tempfile.TemporaryDirectory(prefix="export-") as folder:
        saved_model.save({"serving_default": signature}, snapshot.variables, False, Path(folder))
        converted = tf.lite.TFLiteConverter.from_saved_model(folder).convert()
    model = schema.ModelT.InitFromPackedBuf(converted)
    text = json.dumps(metadata.of(snapshot)).encode()
    entry, buffer, builder = schema.MetadataT(), schema.BufferT(), flatbuffers.Builder()
    entry.name, entry.buffer, buffer.data = (
        metadata.KEY,
        len(model.buffers),
        np.frombuffer(text, "u1"),
    )
    model.metadata, model.buffers = [*(model.metadata or ()), entry], [*model.buffers, buffer]
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _open_litert(model: bytes) -> Callable[[Arrays], Arrays]:
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(model_content=model).get_signature_runner()
    return lambda inputs: runner(**inputs)


def _to_onnx(signature: Signature, snapshot: EnvSnapshot) -> bytes:
    import tf2onnx
    from onnx import TensorProto

    def in_order(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        """A name can be an input's or an output's, and a state's is both."""
        outputs = signature.function(**dict(zip(signature.inputs, inputs, strict=True)))
        return {f"next_{k}" if k in signature.inputs else k: x for k, x in outputs.items()}

    def keep_selections(_: Any, nodes: list[Any]) -> list[Any]:
        """tf2onnx would turn `where` into products and a sum, which make NaN of an infinity."""
        for node in nodes:
            if (
                node.type == "SelectV2"
                and node.graph.get_dtype(node.output[0]) == TensorProto.FLOAT
            ):
                node.set_attr("handles_nan", True)
        return nodes

    # It would copy the whole graph before each pass of its optimiser, which takes most of its time.
    os.environ.setdefault("TF2ONNX_CATCH_ERRORS", "false")
    model, _ = tf2onnx.convert.from_function(
        traced(in_order),
        list(signature.inputs.values()),
        _ONNX_OPSET,
        custom_rewriter=[keep_selections],
    )
    model.metadata_props.add(key=metadata.KEY, value=json.dumps(metadata.of(snapshot)))
    return model.SerializeToString()


def _open_onnx(model: bytes) -> Callable[[Arrays], Arrays]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # It raises what it would log.
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, dict(inputs)), strict=True))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The converters log every step, and each failure many times."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        logging.disable(before)


FORMATS = {
    "litert": Format("LiteRT", ".tflite", ("ai_edge_litert",), _to_litert, _open_litert),
    "onnx": Format("ONNX", ".onnx", ("tf2onnx", "onnxruntime"), _to_onnx, _open_onnx),
}
