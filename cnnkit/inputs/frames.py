"""From two frames and their boxes to a tracker's input, and from its map back to a box.

A box is (x, y, width, height) in pixels, with (0, 0) at the top left corner of the frame.
"""

import tensorflow as tf

from cnnkit.inputs import decode
from cnnkit.spec import FramePairInput

_PEAK_RADIUS = 3


def cut(data: tf.Tensor, box: tf.Tensor, pair: FramePairInput) -> tf.Tensor:
    """Return the patch about a box of an encoded frame. It is black beyond the frame."""
    sound = tf.reduce_all(tf.math.is_finite(box)) & tf.reduce_all(box[2:] >= 1)
    data = decode.require(sound, "a box must be x, y, width and height, at least 1x1", data)
    corner, size = tf.reverse(box[:2], [0]), tf.reverse(box[2:], [0])
    scale = tf.constant(pair.shape[:2], tf.float32) / (pair.context * size)
    return tf.raw_ops.ScaleAndTranslate(
        images=decode.decode_image(data)[None],
        size=pair.shape[:2],
        scale=scale,
        translation=-(corner - (pair.context - 1) / 2 * size) * scale,
        kernel_type="triangle",
    )[0]


def to_input(encoded: tf.Tensor, boxes: tf.Tensor, pair: FramePairInput) -> tf.Tensor:
    """Take (batch, 2) files and (batch, 2, 4) boxes, the older of each first."""

    def both(row: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        return tf.concat([cut(row[0][i], row[1][i], pair) for i in (0, 1)], -1)

    patches = tf.map_fn(both, (encoded, boxes), fn_output_signature=tf.float32)
    return tf.ensure_shape(patches, (None, *pair.shape))


def peaks(maps: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return each peak's (x, y) from the middle, in widths and heights, and the mass around it."""
    _, height, width = maps.shape
    best = tf.argmax(tf.reshape(maps, (-1, height * width)), 1, tf.int32)[:, None, None]
    rows, columns = tf.range(height)[:, None], tf.range(width)[None]
    near = tf.maximum(abs(rows - best // width), abs(columns - best % width)) <= _PEAK_RADIUS
    around = maps * tf.cast(near, tf.float32)
    mass = tf.reduce_sum(around, (1, 2))
    places = [
        tf.reduce_sum(around * (tf.cast(cells, tf.float32) + 0.5), (1, 2)) / (mass * side) - 0.5
        for cells, side in ((columns, width), (rows, height))
    ]
    return tf.stack(places, 1), mass


def moved(boxes: tf.Tensor, offsets: tf.Tensor, pair: FramePairInput) -> tf.Tensor:
    return tf.concat([boxes[:, :2] + offsets * pair.context * boxes[:, 2:], boxes[:, 2:]], 1)
