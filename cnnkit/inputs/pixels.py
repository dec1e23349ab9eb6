"""Pixels of any size, or a file of them, to the canvas that a model's spec asks for."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cnnkit.inputs import decode, digits, identity
from cnnkit.ops import placement, resizing
from cnnkit.optional import tf

if TYPE_CHECKING:
    from cnnkit.inputs.image import ImageInput


def _grey(images: tf.Tensor) -> tf.Tensor:
    """Pillow's integer form of the ITU-R 601 luma, which leaves grey pixels as they are."""
    red, green, blue = (tf.cast(plane, tf.int32) for plane in tf.split(images, 3, -1))
    luma = 19595 * red + 38470 * green + 7471 * blue + 32768
    shifted = luma // 65536 if placement.is_converting() else tf.bitwise.right_shift(luma, 16)
    return tf.cast(shifted, tf.uint8)


def _resize(images: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    def resample() -> tf.Tensor:
        # Rounded here, so that cached training data and served requests have the same values.
        return resizing.rounded(resizing.antialiased(images, size))

    if placement.is_converting():
        return resample()
    return tf.cond(tf.reduce_all(tf.shape(images)[1:3] == size), lambda: images, resample)


def _scaled_to_fit(size: tf.Tensor, bounds: tf.Tensor) -> tf.Tensor:
    """Return the largest size with the proportions of `size` that lies inside `bounds`."""
    dtype = tf.float32 if placement.is_converting() else tf.float64  # LiteRT has no float64.
    size, bounds = tf.cast(size, dtype), tf.cast(bounds, dtype)
    return tf.maximum(tf.cast(tf.round(size * tf.reduce_min(bounds / size)), tf.int32), 1)


def to_canvas(images: tf.Tensor, image: ImageInput) -> tf.Tensor:
    """Bring a uint8 batch with one or three channels to the shape `image.canvas`."""
    height, width, channels = image.canvas
    if images.shape[-1] > channels:
        images = _grey(images)
    if image.framing == "digit":
        images = digits.like_mnist(images)
    size = tf.shape(images)[1:3]
    if image.framing == "stretch":
        images = _resize(images, tf.constant(image.resize))
    elif image.padded:
        # A picture of the input's own size has been padded already.
        is_ready = tf.reduce_all(size == [height, width])
        inner = tf.where(is_ready, size, _scaled_to_fit(size, image.resize))
        before = ([height, width] - inner) // 2
        margins = tf.stack([before, [height, width] - inner - before], 1)
        images = tf.pad(_resize(images, inner), tf.pad(margins, [[1, 1], [0, 0]]))
    else:
        # Cropping first keeps a long strip from growing into a huge picture.
        window = _scaled_to_fit(image.resize, size)
        top, left = tf.unstack((size - window) // 2)
        images = images[:, top : top + window[0], left : left + window[1]]
        images = _resize(images, tf.constant(image.resize))
    if images.shape[-1] == 1 and channels == 3:
        images = tf.concat([images] * 3, -1)
    return tf.reshape(images, (-1, *image.canvas))


def decoded(data: tf.Tensor, image: ImageInput) -> tf.Tensor:
    """Return a file's pixels as a batch of one, at no more than the size that the model needs."""
    drawing = image.framing == "digit"
    needed_side = digits.WORKING_SIDE if drawing else max(image.resize)
    return decode.decode_image(data, needed_side, drawing, image.value_range)[None]


def bytes_to_canvas(data: tf.Tensor, image: ImageInput) -> tf.Tensor:
    return to_canvas(decoded(data, image), image)[0]


def identify(data: tf.Tensor) -> tf.Tensor:
    return identity.of_pictures(decode.decode_image(data)[None])[0]


def bytes_to_example(data: tf.Tensor, image: ImageInput) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the canvas, and the picture's identity if the same decoding gives that too."""
    pixels = decoded(data, image)
    altered = decode.may_be_reduced(data) | (image.framing == "digit")
    own = tf.where(altered, tf.constant(identity.UNKNOWN, tf.int64), identity.of_pictures(pixels))
    return to_canvas(pixels, image)[0], own[0]


def sample_pictures() -> np.ndarray:
    """Return two pictures with shapes in them, since noise shrinks to a flat grey."""
    blocks = np.random.default_rng(0).integers(0, 256, (2, 6, 8, 3), "uint8")
    return blocks.repeat(8, 1).repeat(8, 2)


def samples() -> np.ndarray:
    """Return them as a JPEG and a PNG."""
    first, second = sample_pictures()
    return np.array([tf.io.encode_jpeg(first).numpy(), tf.io.encode_png(second).numpy()], object)
