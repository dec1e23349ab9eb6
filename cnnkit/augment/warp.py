"""What random crops do for training, without cutting anything off."""

import math
from typing import Any

from cnnkit.augment.base import Augmentation, sizes
from cnnkit.errors import CnnkitError
from cnnkit.optional import tf


class RandomWarp(Augmentation):
    """Moves and zooms the middle of each image, while its edges stay. The result is float32.

    Args:
        shift: The most that the middle moves, as a fraction of the side.
        zoom: The most that the middle grows or shrinks, as a fraction of its size.

    >>> ramp = np.arange(9.0)[None].repeat(9, 0)
    >>> np.asarray(cnnkit.augment.RandomWarp()(ramp))[4, [0, -1]].round(3).tolist()
    [0.0, 8.0]
    """

    draws = 3

    def __init__(self, shift: float = 0.09, zoom: float = 0.15, seed: int | None = None) -> None:
        super().__init__(seed)
        if not (min(shift, zoom) >= 0 and math.pi * shift + zoom < 1):
            raise CnnkitError(
                "`shift` and `zoom` must be at least 0, and 3.14 x `shift` + `zoom` below 1, or "
                f"the image would fold over; got {shift} and {zoom}."
            )
        self.shift, self.zoom = shift, zoom

    def _sources(self, noise: tf.Tensor, axis: int, side: Any) -> tf.Tensor:
        """Return where each row (axis 1) or column (axis 2) of each image is read from."""
        change, last = 2 * noise - 1, tf.cast(side - 1, tf.float32)
        along = tf.linspace(0.0, 1.0, side)
        moved = self.shift * change[:, axis, None] * tf.sin(math.pi * along)
        zoomed = self.zoom * change[:, :1] * tf.sin(2 * math.pi * along) / (2 * math.pi)
        return tf.clip_by_value((along + moved + zoomed) * last, 0, last)

    def apply(self, images: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        warped = tf.cast(images, tf.float32)
        for axis in (1, 2):
            sources = self._sources(noise, axis, sizes(images)[axis])
            before, after = (_lines(warped, f(sources), axis) for f in (tf.floor, tf.math.ceil))
            share = tf.expand_dims(sources - tf.floor(sources), 3 - axis)[..., None]
            warped = before + share * (after - before)
        return tf.ensure_shape(warped, images.shape)

    def apply_to_masks(self, masks: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        for axis in (1, 2):
            masks = _lines(masks, tf.round(self._sources(noise, axis, sizes(masks)[axis])), axis)
        return masks


def _lines(images: tf.Tensor, places: tf.Tensor, axis: int) -> tf.Tensor:
    return tf.gather(images, tf.cast(places, tf.int32), axis=axis, batch_dims=1)
