"""Loops inside a graph, which keep a large job's memory to that of one piece."""

from collections.abc import Callable, Sequence
from typing import Any

from cnnkit.ops import placement
from cnnkit.optional import tf


def joined(
    step: Callable[[tf.Tensor], Sequence[tf.Tensor]], count: Any, dtypes: Sequence[tf.DType]
) -> list[tf.Tensor]:
    """Call `step` with each number below `count`, and join each of its results along axis 0."""
    count, shapes = tf.cast(count, tf.int32), list[tf.TensorShape]()

    def body(number: tf.Tensor, arrays: list[Any]) -> tuple[tf.Tensor, list[Any]]:
        results = step(number)
        shapes[:] = [result.shape[1:] for result in results]
        return number + 1, [a.write(number, r) for a, r in zip(arrays, results, strict=True)]

    empty = [tf.TensorArray(dtype, count, infer_shape=False) for dtype in dtypes]
    _, arrays = tf.while_loop(lambda n, _: n < count, body, (0, empty), parallel_iterations=1)
    return [
        tf.ensure_shape(array.concat(), tf.TensorShape([None]).concatenate(shape))
        for array, shape in zip(arrays, shapes, strict=True)
    ]


def in_pieces(function: Callable[[tf.Tensor], tf.Tensor], batch: tf.Tensor, rows: Any) -> tf.Tensor:
    """Apply a function that gives float32 to `rows` of a batch at a time."""
    count = tf.maximum(-(-tf.shape(batch)[0] // rows), 1)
    return joined(lambda n: [function(batch[n * rows : (n + 1) * rows])], count, [tf.float32])[0]


def each(
    function: Callable[[tf.Tensor], tf.Tensor], batch: tf.Tensor, spec: tf.TensorSpec
) -> tf.Tensor:
    """Stack a function's results, which are as `spec` says, for the entries of a batch."""
    if not placement.is_converting():
        return tf.map_fn(function, batch, fn_output_signature=spec)

    # LiteRT lacks the lists of tensors that `map_fn` needs.
    def body(number: tf.Tensor, results: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return number + 1, tf.concat([results, function(tf.gather(batch, number))[None]], 0)

    count, first = tf.shape(batch)[0], tf.zeros((1, *spec.shape), spec.dtype)
    shapes = (tf.TensorShape(()), tf.TensorShape((None, *spec.shape)))
    return tf.while_loop(lambda number, _: number < count, body, (0, first), shapes)[1][1:]
