"""Gradients written by hand."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

from cnnkit.optional import tf


def custom_gradient(function: Callable[..., tuple[Any, Any]]) -> Callable[..., Any]:
    """Work as `tf.custom_gradient` does, but let the graph be freed.

    TensorFlow keeps every gradient function in a global table, and through its tensors the whole
    graph. Here the graph owns the function, and the table has only a weak reference.
    """

    def forward(*inputs: Any) -> tuple[Any, Any]:
        result, backward = function(*inputs)
        if tf.executing_eagerly():
            return result, backward
        graph = tf.compat.v1.get_default_graph()
        graph.cnnkit_gradients = [*getattr(graph, "cnnkit_gradients", ()), backward]
        weak = weakref.proxy(backward)
        return result, lambda *upstream: weak(*upstream)

    @functools.wraps(function)
    def call(*inputs: Any) -> Any:
        return tf.custom_gradient(forward)(*inputs)

    return call
