"""Gathering rows of a matrix, which is how the lowerings cut out patches and tiles."""

from cnnkit.ops.gradients import custom_gradient
from cnnkit.optional import tf


def take(matrix: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Return `tf.gather(matrix, rows)`, but with a dense gradient."""

    @custom_gradient
    def gather(matrix: tf.Tensor) -> tuple[tf.Tensor, object]:
        count = tf.shape(matrix)[0] if matrix.shape[0] is None else matrix.shape[0]
        return tf.gather(matrix, rows), lambda up: tf.math.unsorted_segment_sum(up, rows, count)

    return gather(matrix)


def sums(matrix: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
    """Add up the rows that each row of `groups` names, without a copy of them all."""
    owners = tf.range(tf.size(groups)) // groups.shape[1]
    return tf.sparse.segment_sum(matrix, tf.reshape(groups, [-1]), owners)


def after_zeros(matrix: tf.Tensor) -> tf.Tensor:
    """Put a row of zeros first, for padding to point at."""
    return tf.concat([tf.zeros_like(matrix[:1]), matrix], 0)
