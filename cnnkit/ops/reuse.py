"""Compiling each distinct step once in a process.

TensorFlow never frees what it has compiled with XLA, which is tens of megabytes for a training
step. So a model that is built again runs the code of the first one, on its own variables.
"""

import hashlib
import threading
from collections.abc import Callable, Sequence
from typing import Any

from cnnkit.ops import placement
from cnnkit.optional import tf

_NAMING_ATTRIBUTES = {"_gradient_op_type", "_user_specified_name", "_class"}
_lock = threading.Lock()
_traced: dict[bytes, tuple[Any, list[tf.Variable]]] = {}


def _digest(traced: Any) -> bytes:
    """Hash all that a function computes. Names are left out, since they hold serial numbers."""
    graph, summary = traced.graph.as_graph_def(), hashlib.sha256()
    library = {function.signature.name: function for function in graph.library.function}

    def add(nodes: Any, arguments: Sequence[str], results: Sequence[str]) -> None:
        names = [*arguments, *(node.name for node in nodes)]
        numbers = {name: number for number, name in enumerate(names)}

        def numbered(edges: Sequence[str]) -> object:
            data = [edge.split(":") for edge in edges if not edge.startswith("^")]
            control = sorted(numbers[edge[1:]] for edge in edges if edge.startswith("^"))
            return [(numbers[name], output) for name, *output in data], control

        summary.update(repr((numbered(arguments), numbered(results))).encode())
        for node in nodes:
            summary.update(repr((node.op, node.device, numbered(node.input))).encode())
            for key in sorted(node.attr.keys() - _NAMING_ATTRIBUTES):
                value = node.attr[key]
                called = [library[f.name] for f in (value.func, *value.list.func) if f.name]
                summary.update(key.encode() + (b"" if called else value.SerializeToString()))
                for function in called:
                    inputs = [argument.name for argument in function.signature.input_arg]
                    outputs = [function.ret[out.name] for out in function.signature.output_arg]
                    add(function.node_def, inputs, outputs)

    add(graph.node, [t.op.name for t in traced.inputs], [t.name for t in traced.outputs])
    return summary.digest()


def can_compile() -> bool:
    return not tf.executing_eagerly() and not placement.in_xla()


def call_compiled(step: Callable[..., Any], *arguments: Any) -> Any:
    """Inside a graph, call `step` through XLA, or an equal function if there has been one."""
    ours = placement.compiled(step).get_concrete_function(*arguments)
    with _lock:
        # A function cannot be called once the variables that it was traced with are gone.
        first, _ = _traced.setdefault(_digest(ours), (ours, list(ours.variables)))
        own = first.captured_inputs
        first.set_external_captures(ours.captured_inputs)
        try:
            results = first(*arguments)
        finally:
            first.set_external_captures(own)
    return tf.nest.pack_sequence_as(ours.structured_outputs, tf.nest.flatten(results))
