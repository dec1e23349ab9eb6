"""Calling a model from a TensorFlow graph, whichever backend the model is on.

Files are always read and prepared by TensorFlow's ops. On another backend, the graph hands each
batch to Python, where that backend answers it.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops, tree

from cnnkit import backend
from cnnkit.optional import tf

type Function = Callable[[Any], Any]


def _on_torch(_: keras.Model, function: Function) -> Function:
    import torch

    @torch.no_grad()
    def run(inputs: Any) -> Any:
        return function(tree.map_structure(ops.convert_to_tensor, inputs))

    return run


def _on_jax(model: keras.Model, function: Function) -> Function:
    import jax

    @jax.jit
    def stateless(values: list[Any], inputs: Any) -> Any:
        with keras.StatelessScope(zip(model.variables, values, strict=True)):
            return function(inputs)

    def run(inputs: Any) -> Any:
        # JAX compiles anew for each size of batch, so the sizes are rounded up to powers of two.
        count = len(tree.flatten(inputs)[0])
        rows = np.arange(1 << (count - 1).bit_length()) % count
        padded = tree.map_structure(lambda part: part[rows], inputs)
        results = stateless([variable.value for variable in model.variables], padded)
        return tree.map_structure(lambda part: np.asarray(part)[:count], results)

    return run


def bridged(model: keras.Model, function: Function) -> Function:
    """Take a function of a batch that is written in `keras.ops`, and may run `model` for inference.

    The result takes and gives TensorFlow's tensors.
    """
    if backend.is_tensorflow():
        return function
    run = (_on_jax if keras.backend.backend() == "jax" else _on_torch)(model, function)

    def call(inputs: Any) -> Any:
        def in_python(*arrays: np.ndarray) -> list[np.ndarray]:
            results = tree.flatten(run(tree.pack_sequence_as(inputs, arrays)))
            return [ops.convert_to_numpy(ops.cast(part, "float32")) for part in results]

        def blank(part: Any) -> np.ndarray:
            return np.zeros((1, *(side or 16 for side in part.shape[1:])), part.dtype.name)

        # The graph must know the results' shapes before any batch has come.
        with tf.init_scope():  # In a graph, some of Keras's layers would change to TensorFlow.
            expected = run(tree.map_structure(blank, inputs))
        shapes = [(None, *part.shape[1:]) for part in tree.flatten(expected)]
        results = tf.numpy_function(in_python, tree.flatten(inputs), [tf.float32] * len(shapes))
        return tree.pack_sequence_as(
            expected, [*map(tf.ensure_shape, results, shapes, strict=True)]
        )

    return call
