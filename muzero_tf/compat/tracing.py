"""How the package makes a `tf.function`."""

import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import optree
import tensorflow as tf

from muzero_tf import garbage, tensorflow_setup
from muzero_tf.compat import programs

_flatten: Callable[[Any], tuple[list[Any], optree.PyTreeSpec]] = optree.tree_flatten


def traced(
    function: Callable[..., Any], **options: Any
) -> tf.types.experimental.PolymorphicFunction:
    """`tf.function` without AutoGraph, which is slow to trace and which no code here needs.

    TensorFlow counts traces per code object, and would take the first trace of each of several
    agents in one process for retracing. A partial is counted by itself.
    """
    return tf.function(functools.partial(function), autograph=False, **options)


def is_compiling_for_tuned_cpu() -> bool:
    """Whether what is being traced goes to XLA, on a CPU and in a release that it was tuned for."""
    return tf.__internal__.get_enclosing_xla_context() is not None and _is_tuned_for_this_machine()


@functools.cache
def _is_tuned_for_this_machine() -> bool:
    kinds = {device.device_type for device in tf.config.get_visible_devices()}
    return kinds == {"CPU"} and tensorflow_setup.is_recent()


class _Trace(NamedTuple):
    """A function of a list of tensors, the variables that end the list, and its results' nest."""

    call: Callable[[list[tf.Tensor]], list[tf.Tensor]]
    captures: list[tf.Tensor]
    result_structure: optree.PyTreeSpec


class Compiled:
    """An XLA program from nests of arrays to nests of arrays, for the calls made at every step.

    `tf.function` works out its arguments' types anew on each call, which takes longer than a small
    network does. This looks the traced function up by their shapes, and calls it directly.
    """

    def __init__(self, function: Callable[..., Any], jit_compile: bool = True) -> None:
        self._function, self._jit_compile = function, jit_compile
        self._by_shapes: dict[tuple, _Trace] = {}
        self._first_call = threading.Lock()

    @property
    def traces(self) -> int:
        """How many sets of shapes it has been traced for."""
        return len(self._by_shapes)

    def __call__(self, *arguments: Any) -> Any:
        leaves, structure = _flatten(arguments)
        arrays = list(map(np.asarray, leaves))
        key = structure, tuple([(x.shape, x.dtype) for x in arrays])
        if found := self._by_shapes.get(key):
            return self._run(found, arrays)
        with self._first_call:  # Threads that came at once would each trace and compile it.
            found = self._by_shapes.get(key) or self._trace(*key)
            results = self._run(found, arrays)
            self._by_shapes[key] = found
        return results

    @staticmethod
    def _run(trace: _Trace, arrays: list[np.ndarray]) -> Any:
        # `tf.constant` and a concrete function's own call would check again what the key has.
        # With any device but None, each tensor would pass through an operation that copies it.
        tensors = [tf.__internal__.EagerTensor(x, device=None) for x in arrays]
        results = trace.call(tensors + trace.captures) or []
        return trace.result_structure.unflatten([x.numpy() for x in results])

    @garbage.uncollected()
    def _trace(self, structure: optree.PyTreeSpec, types: tuple) -> _Trace:
        structures = []

        def flat(*tensors: tf.Tensor) -> list[tf.Tensor]:
            arguments: Any = structure.unflatten(tensors)
            results, result_structure = _flatten(self._function(*arguments))
            structures.append(result_structure)
            return results

        function = traced(flat, jit_compile=self._jit_compile)
        concrete = function.get_concrete_function(*(tf.TensorSpec(*x) for x in types))
        captures = concrete.captured_inputs
        if not self._jit_compile:
            call = functools.partial(concrete._call_flat, captured_inputs=captures)
            return _Trace(call, [], structures[-1])
        return _Trace(programs.shared(concrete), captures, structures[-1])
