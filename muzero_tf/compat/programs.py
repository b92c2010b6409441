"""Names a traced function after what it computes, so that equal graphs share one compiled program.

TensorFlow keeps every XLA program until the process ends, under a name that is new with each trace.
A process that trains or loads many agents would grow by one set of programs each time.
"""

import functools
import hashlib
import threading
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context, execute

# They hold counters or names, and compute nothing.
_LABELS = ("_class", "_gradient_op_type", "_user_specified_name")
_lock = threading.Lock()


def shared(concrete: Any) -> Callable[[list[tf.Tensor]], list[tf.Tensor]]:
    """A function from the arguments and then the captures of `concrete` to its flat results."""
    library = {x.signature.name: x for x in concrete.graph.as_graph_def().library.function}
    runtime = context.context()

    @functools.cache
    def renamed(name: str) -> str:
        return register(library[name]) if name in library else name

    def register(original: Any) -> str:
        function = _without_names(original, renamed)
        digest = hashlib.sha256(function.SerializeToString(deterministic=True))
        function.signature.name = name = f"program_{digest.hexdigest()[:32]}"
        if not runtime.has_function(name):
            runtime.add_function_def(function)
        return name

    with _lock:
        name = register(concrete.function_def)
    # XLA reads none of a call's usual attributes, which take as long to pass as a small step does.
    return functools.partial(
        execute.quick_execute, name, len(concrete.outputs), attrs=None, ctx=runtime
    )


def _without_names(original: Any, renamed: Callable[[str], str]) -> Any:
    """A copy of a `FunctionDef` whose arguments, nodes and results are named by their places."""
    function = type(original)()
    function.CopyFrom(original)
    signature, names = function.signature, {}
    signature.name = ""
    for place, part in enumerate([*signature.input_arg, *function.node_def]):
        names[part.name] = f"n{place}"
        part.name = f"n{place}"

    def source(edge: str) -> str:
        name, colon, output = edge.partition(":")
        return names[name] + colon + output

    for node in function.node_def:
        # Control edges come from a set, and so in any order.
        after = sorted(f"^{names[x[1:]]}" for x in node.input if x[0] == "^")
        node.input[:] = [source(x) for x in node.input if x[0] != "^"] + after
        node.op = renamed(node.op)
        node.ClearField("experimental_debug_info")
    for holder in (function, *function.arg_attr.values(), *function.node_def):
        for key, value in list(holder.attr.items()):
            if key in _LABELS:
                del holder.attr[key]
                continue
            for called in [value.func] if value.HasField("func") else value.list.func:
                called.name = renamed(called.name)
    function.ClearField("ret")
    for place, result in enumerate(signature.output_arg):
        function.ret[f"result{place}"] = source(original.ret[result.name])
        result.name = f"result{place}"
    signature.control_output[:] = sorted(names[x] for x in original.control_ret.values())
    function.ClearField("control_ret")
    function.control_ret.update({name: name for name in signature.control_output})
    return function
