"""Distortions for handwriting: affine (LeCun et al. 1998) and elastic (Simard et al. 2003)."""

import math
from typing import Any

from cnnkit.augment.base import UNLABELLED, Augmentation, sizes
from cnnkit.errors import CnnkitError, require_at_least
from cnnkit.optional import tf


def _pixels_at(images: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor, fill: Any) -> tf.Tensor:
    count, height, width, channels = sizes(images)
    framed = tf.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=fill)
    rows = tf.clip_by_value(tf.cast(rows, tf.int32) + 1, 0, height + 1)
    columns = tf.clip_by_value(tf.cast(columns, tf.int32) + 1, 0, width + 1)
    places = (tf.range(count)[:, None, None] * (height + 2) + rows) * (width + 2) + columns
    return tf.gather(tf.reshape(framed, (-1, channels)), places)


def bilinear(images: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """Read each image between its pixels. It is black outside."""
    top, left = tf.floor(rows), tf.floor(columns)
    down, right = (rows - top)[..., None], (columns - left)[..., None]
    pixels = tf.cast(images, tf.float32)
    upper, lower = (
        (1 - right) * _pixels_at(pixels, row, left, 0)
        + right * _pixels_at(pixels, row, left + 1, 0)
        for row in (top, top + 1)
    )
    return (1 - down) * upper + down * lower


class _Warp(Augmentation):
    """Reads each output pixel from another place: bilinearly, and black outside the image."""

    def sources(self, noise: tf.Tensor, height: Any, width: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the row and the column that each pixel of each image comes from."""
        raise NotImplementedError

    def apply(self, images: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        rows, columns = self.sources(noise, *sizes(images)[1:3])
        return tf.ensure_shape(bilinear(images, rows, columns), images.shape)

    def apply_to_masks(self, masks: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        rows, columns = self.sources(noise, *sizes(masks)[1:3])
        fill = False if masks.dtype == tf.bool else UNLABELLED
        return _pixels_at(masks, tf.round(rows), tf.round(columns), fill)


def _positions(size: Any) -> tf.Tensor:
    return tf.cast(tf.range(size), tf.float32)


class RandomAffine(_Warp):
    """Shifts, scales, squeezes, shears and turns each image. The result is float32.

    Each argument is the largest change either way.

    Args:
        shift: As a fraction of the side.
        scale: As a fraction of the size.
        squeeze: Wider and shorter by this fraction, or the reverse.
        shear: Sideways movement for each pixel of height.
        rotation: In degrees.

    >>> cnnkit.augment.RandomAffine(rotation=0)(np.zeros((2, 28, 28))).shape
    TensorShape([2, 28, 28])
    """

    draws = 6

    def __init__(
        self,
        shift: float = 0.06,
        scale: float = 0.1,
        squeeze: float = 0.08,
        shear: float = 0.15,
        rotation: float = 8.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed)
        if not (0 <= scale < 1 and 0 <= squeeze < 1):
            raise CnnkitError(
                f"`scale` and `squeeze` must be from 0 to below 1; got {scale} and {squeeze}."
            )
        self.limits = (shift, shift, scale, squeeze, shear, math.radians(rotation))

    def sources(self, noise: tf.Tensor, height: Any, width: Any) -> tuple[tf.Tensor, tf.Tensor]:
        changes = ((2 * noise - 1) * self.limits)[:, None, None]
        down, right, scale, squeeze, shear, angle = tf.unstack(changes, axis=-1)
        tall, wide = tf.cast(height, tf.float32), tf.cast(width, tf.float32)
        y = (_positions(height) - (tall - 1) / 2)[:, None] - down * tall
        x = (_positions(width) - (wide - 1) / 2) - right * wide
        cos, sin = tf.cos(angle) / (1 + scale), tf.sin(angle) / (1 + scale)
        y, x = cos * y + sin * x, cos * x - sin * y
        y, x = y * (1 + squeeze), (x + shear * y) / (1 + squeeze)
        return y + (tall - 1) / 2, x + (wide - 1) / 2


def _uniform_fields(noise: tf.Tensor, height: Any, width: Any) -> tf.Tensor:
    """Stretch each uniform number into a map of them in [-1, 1), with MurmurHash3's finaliser.

    TensorFlow's own generators take one seed for a whole batch, not one for each example.
    """
    places = tf.cast(tf.reshape(tf.range(height * width), (height, width)), tf.uint32)
    bits = tf.cast(noise * 2**24, tf.uint32)[..., None, None] + places * 0x9E3779B9
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, shift)) * factor
    return tf.cast(bits, tf.float32) / 2**31 - 1


class RandomElastic(_Warp):
    """Moves pixels along a smooth random field, as an unsteady hand does. The result is float32.

    The field is uniform noise in [-1, 1], blurred by a Gaussian of `sigma` pixels and multiplied
    by `alpha`. The defaults suit 28x28 digits.

    >>> cnnkit.augment.RandomElastic()(np.zeros((2, 28, 28, 1))).shape
    TensorShape([2, 28, 28, 1])
    """

    draws = 2

    def __init__(self, alpha: float = 34.0, sigma: float = 4.0, seed: int | None = None) -> None:
        super().__init__(seed)
        require_at_least("sigma", sigma, 0.5)
        self.alpha, self.sigma = alpha, sigma

    def _blur(self, size: Any) -> tf.Tensor:
        offsets = (_positions(size)[:, None] - _positions(size)) / self.sigma
        return tf.exp(-(offsets**2) / 2) / (self.sigma * math.sqrt(2 * math.pi))

    def sources(self, noise: tf.Tensor, height: Any, width: Any) -> tuple[tf.Tensor, tf.Tensor]:
        fields = _uniform_fields(noise, height, width)
        moves = self.alpha * (self._blur(height) @ fields @ self._blur(width))
        return _positions(height)[:, None] + moves[:, 0], _positions(width) + moves[:, 1]
