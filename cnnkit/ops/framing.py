"""Bringing a batch of pictures to a model's input size, without resizing them."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from cnnkit import backend
from cnnkit.errors import CnnkitError
from cnnkit.optional import tf


def centre(images: Any, height: int, width: int) -> Any:
    """Crop a batch of images, or pad it with black, to the given size about its centre."""
    extra = (images.shape[1] - height, images.shape[2] - width)
    if max(extra) > 0:
        top, left = (max(side, 0) // 2 for side in extra)
        images = images[:, top : top + height, left : left + width]
    if min(extra) < 0:
        margins = [(max(-side, 0) // 2, (max(-side, 0) + 1) // 2) for side in extra]
        images = ops.pad(images, [(0, 0), *margins, (0, 0)])
    return images


def _as_input_at_run_time(
    images: tf.Tensor, shape: Sequence[int], resize: Sequence[int], complaint: str
) -> tf.Tensor:
    given = tf.shape(images)
    fits = tf.reduce_any(tf.reduce_all(given[1:3] == [shape[:2], resize], 1))
    with tf.control_dependencies([tf.Assert(fits, [complaint, given[1:]])]):
        images = tf.reshape(images, (given[0], given[1], given[2], shape[2]))
    return tf.image.resize_with_crop_or_pad(images, *shape[:2])


def as_input(images: Any, shape: tuple[int, ...], resize: tuple[int, int]) -> Any:
    """Accept grey batches without a channel axis, and batches not yet cropped or padded."""
    resized = (*resize, shape[2])
    accepted = " or ".join(dict.fromkeys(map(str, (shape, resized))))
    complaint = f"The model takes a batch of images, each of shape {accepted}; got"
    # Once Keras has seen two forms of input, it traces a graph that knows neither.
    if backend.is_tf_tensor(images) and not images.shape[1:].is_fully_defined():
        return _as_input_at_run_time(images, shape, resize, complaint)
    given = tuple(images.shape[1:])
    if len(given) == 2 and shape[2] == 1:
        images = ops.expand_dims(images, -1)
    if tuple(images.shape[1:]) not in (shape, resized):
        raise CnnkitError(f"{complaint} {given}. `cnnkit.data.pipeline` adapts any size.")
    return centre(images, *shape[:2])
