"""Resizing pictures with antialiasing, which other runtimes have no op for."""

from typing import Any

from cnnkit.ops import placement
from cnnkit.optional import tf


def _along_rows(images: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Make each new row the mean of the old ones near it, weighted by a triangle."""
    batch, height, width, channels = tf.unstack(tf.shape(images))
    step = tf.cast(height, tf.float32) / tf.cast(count, tf.float32)
    reach = tf.maximum(step, 1.0)
    centres = (tf.cast(tf.range(count), tf.float32)[:, None] + 0.5) * step - 0.5
    first = tf.cast(tf.math.ceil(centres - reach), tf.int32)
    rows = first + tf.range(tf.cast(2 * reach, tf.int32) + 1)
    inside = tf.clip_by_value(rows, 0, height - 1)
    weights = tf.maximum(1 - abs(tf.cast(rows, tf.float32) - centres) / reach, 0.0)
    weights *= tf.cast(rows == inside, tf.float32)
    weights /= tf.reduce_sum(weights, 1, keepdims=True)
    near = tf.gather(tf.reshape(images, (batch, height, width * channels)), inside, axis=1)
    means = tf.reshape(weights, (1, count, 1, -1)) @ tf.cast(near, tf.float32)
    return tf.reshape(means, (batch, count, width, images.shape[3]))


def by_gathering(images: tf.Tensor, size: Any) -> tf.Tensor:
    turned = tf.transpose(_along_rows(images, size[0]), (0, 2, 1, 3))
    return tf.transpose(_along_rows(turned, size[1]), (0, 2, 1, 3))


def antialiased(images: tf.Tensor, size: Any) -> tf.Tensor:
    """Resize a batch to a (height, width), and return float32."""
    if placement.is_converting():
        return by_gathering(images, size)
    return tf.image.resize(images, size, antialias=True)


def rounded(values: tf.Tensor) -> tf.Tensor:
    """Return whole grey levels, as uint8. LiteRT has few ops for that, and keeps float32."""
    return tf.floor(values + 0.5) if placement.is_converting() else tf.cast(values + 0.5, tf.uint8)
