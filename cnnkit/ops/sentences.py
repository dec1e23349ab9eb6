"""The largest response of each filter along each sentence.

Every sentence has as many zero vectors before and after it as the widest filter needs, and a
window starts at each of those before it and at each word.
"""

from collections.abc import Sequence
from typing import Any

from keras import ops

from cnnkit.ops import placement, rows
from cnnkit.optional import tf


def _framed(ids: Any, kernels: Sequence[Any]) -> tuple[Any, Any, int]:
    """Return the ids after their leading zeros, the places where windows start, and the margin."""
    margin = max(max(kernel.shape[0] for kernel in kernels) - 1, 1)
    ids = ops.pad(ids, [(0, 0), (margin, 0)])
    places = ops.arange(ops.shape(ids)[1], dtype="int32")
    ends = ops.max(ops.where(ids > 0, places + 1, margin), 1, keepdims=True)
    return ids, places < ends, margin


def _embedded(ids: Any, tables: Sequence[Any]) -> Any:
    vectors = sum(ops.take(table, ids, 0) for table in tables)
    return vectors * ops.expand_dims(ops.cast(ids > 0, tables[0].dtype), -1)


def direct(ids: Any, tables: Sequence[Any], kernels: Sequence[Any]) -> Any:
    ids, starts, _ = _framed(ids, kernels)
    x, best = _embedded(ids, tables), []
    for kernel in kernels:
        padded = ops.pad(x, [(0, 0), (0, kernel.shape[0] - 1), (0, 0)])
        sums = ops.conv(padded, kernel, data_format="channels_last")
        best.append(ops.max(ops.where(ops.expand_dims(starts, -1), sums, float("-inf")), 1))
    return ops.concatenate(best, -1)


def packed(ids: tf.Tensor, tables: Sequence[tf.Tensor], kernels: Sequence[tf.Tensor]) -> tf.Tensor:
    """Lay the sentences end to end, and multiply each distinct word by each tap just once."""
    ids, starts, margin = _framed(ids, kernels)
    places = tf.where(starts)
    owners, count = places[:, 0], tf.shape(places)[0]
    distinct, stream = tf.unique(tf.pad(tf.gather_nd(ids, places), [(0, margin)]))
    vectors = tf.add_n([rows.take(table, distinct) for table in tables])
    vectors *= tf.cast(distinct > 0, vectors.dtype)[:, None]
    best = []
    for kernel in kernels:
        width, dimensions, filters = kernel.shape
        by_tap = vectors @ tf.reshape(tf.transpose(kernel, (1, 0, 2)), (dimensions, -1))
        taps = tf.stack([stream[tap : tap + count] * width + tap for tap in range(width)], 1)
        sums = rows.sums(tf.reshape(by_tap, (-1, filters)), taps)
        best.append(tf.ensure_shape(tf.math.segment_max(sums, owners), (None, filters)))
    return tf.concat(best, -1)


def max_over_time(ids: Any, tables: Sequence[Any], kernels: Sequence[Any]) -> Any:
    # XLA cannot compile shapes that depend on the words.
    packs = placement.lowers(tables[0]) and not placement.in_xla()
    return (packed if packs else direct)(ids, tables, kernels)
