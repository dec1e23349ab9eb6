"""AlexNet's translations and reflections."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cnnkit import private
from cnnkit.augment.base import UNLABELLED, Augmentation, sizes
from cnnkit.errors import CnnkitError, require_at_least
from cnnkit.ops import placement
from cnnkit.optional import tf


def _windows(matrix: tf.Tensor, starts: tf.Tensor, height: int, width: Any) -> tf.Tensor:
    if placement.in_xla():
        # XLA fuses its own gather with the steps after it. A loop would stand between them.
        return private.xla_windows(matrix, starts, height, width)
    return tf.map_fn(
        lambda start: tf.slice(matrix, start, (height, width)),
        starts,
        fn_output_signature=matrix.dtype,
    )


class RandomCrop(Augmentation):
    """Cuts a window from each image, at its own place.

    Args:
        size: The window's side, or its (height, width).
        padding: Black pixels added on every side first, for images with no margin of their own.

    >>> cnnkit.augment.RandomCrop(32, padding=4)(np.zeros((2, 32, 32, 3), "uint8")).shape
    TensorShape([2, 32, 32, 3])
    """

    draws = 2

    def __init__(self, size: int | Sequence[int], padding: int = 0, seed: int | None = None):
        super().__init__(seed)
        self.size = tuple(np.broadcast_to(size, 2).tolist())
        self.padding = padding
        require_at_least("size", min(self.size), 1)
        require_at_least("padding", padding, 0)

    def apply(self, images: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return self._crop(images, noise, 0)

    def apply_to_masks(self, masks: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return self._crop(masks, noise, False if masks.dtype == tf.bool else UNLABELLED)

    def _crop(self, images: tf.Tensor, noise: tf.Tensor, fill: Any) -> tf.Tensor:
        count, height, width, channels = sizes(images)
        pad, (crop_height, crop_width) = self.padding, self.size
        room = (height + 2 * pad - crop_height, width + 2 * pad - crop_width)
        if any(isinstance(side, int) and side < 0 for side in room):
            raise CnnkitError(
                f"RandomCrop's `size` {self.size} is larger than the {height}x{width} images. "
                "Give a smaller size, or `padding`."
            )
        # With a row's pixels seen as one axis, a crop is a few long copies and not many short ones.
        rows = tf.reshape(images, (count, height, width * channels))
        if pad:
            margins = [(0, 0), (pad, pad), (pad * channels, pad * channels)]
            rows = tf.pad(rows, margins, constant_values=fill)
        places = tf.stack(room) + 1
        corners = tf.minimum(tf.cast(noise * tf.cast(places, noise.dtype), tf.int32), places - 1)
        tall = height + 2 * pad
        starts = tf.stack([tf.range(count) * tall + corners[:, 0], corners[:, 1] * channels], 1)
        crops = _windows(
            tf.reshape(rows, (count * tall, -1)), starts, crop_height, crop_width * channels
        )
        crops = tf.reshape(crops, (count, *self.size, channels))
        return tf.ensure_shape(crops, (images.shape[0], *self.size, images.shape[3]))


class RandomFlip(Augmentation):
    """Mirrors each image left to right, half of the time. Not for digits or letters.

    >>> image = np.array([[1, 2]], "uint8")
    >>> sorted({int(cnnkit.augment.RandomFlip()(image, seed=seed)[0, 0]) for seed in range(9)})
    [1, 2]
    """

    draws = 1

    def apply(self, images: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return tf.where(noise[:, :, None, None] < 0.5, tf.reverse(images, [2]), images)

    def apply_to_masks(self, masks: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return self.apply(masks, noise)
