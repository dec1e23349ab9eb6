"""JPEG and PNG bytes to upright RGB pixels, as graph ops."""

import re
from collections.abc import Callable
from functools import cache, partial

from cnnkit.inputs import depth, headers
from cnnkit.optional import tf

MOST_PIXELS = 200_000_000
TOO_LARGE = f"the picture is over the limit of {MOST_PIXELS // 10**6} megapixels"
DAMAGED = "the picture is damaged or cut short"
_REFUSAL = re.compile(r"cnnkit: ([^\]]+)\]")
# Camera photos above this size are decoded at a half, a quarter or an eighth where that suffices.
_FULL_DECODE_PIXELS = 4_000_000


def require(condition: tf.Tensor, message: str, data: tf.Tensor) -> tf.Tensor:
    with tf.control_dependencies([tf.Assert(condition, [f"cnnkit: {message}"])]):
        return tf.identity(data)


def reason(error: str, otherwise: str = DAMAGED) -> str:
    """Say in a few words why TensorFlow, here or in a server, could not decode a file."""
    if refusal := _REFUSAL.search(error):
        return refusal[1]
    return DAMAGED if re.search("(?i)jpeg|png", error) else otherwise


def _pixels(size: tf.Tensor) -> tf.Tensor:
    return tf.reduce_prod(tf.cast(size, tf.float64))


def _upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def turn(flips: list[int], transpose: bool) -> tf.Tensor:
        turned = tf.transpose(image, (1, 0, 2)) if transpose else image
        for axis in flips:
            turned = tf.reverse(turned, [axis])
        return turned

    flips: list[list[int]] = [[], [1], [0, 1], [0]]
    cases = [partial(turn, axes, transpose) for transpose in (False, True) for axes in flips]
    return tf.switch_case(orientation - 1, cases)


def may_be_reduced(data: tf.Tensor) -> tf.Tensor:
    """Say whether `decode_image` may give this file smaller, when told the side that is needed."""
    return tf.cond(
        headers.starts_with(data, headers.JPEG_SIGNATURE),
        lambda: _pixels(tf.image.extract_jpeg_shape(data)[:2]) > _FULL_DECODE_PIXELS,
        lambda: False,
    )


def _jpeg(data: tf.Tensor, needed_side: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    size = tf.image.extract_jpeg_shape(data)[:2]
    data = require(_pixels(size) <= MOST_PIXELS, TOO_LARGE, data)
    # The decoder refuses 512 MB of output, so the very largest photos are always halved.
    halvings = tf.cast(_pixels(size) * 3 >= 1 << 29, tf.int32)
    spare = tf.reduce_min(size) // [4, 8, 16] >= needed_side
    spare &= _pixels(size) > _FULL_DECODE_PIXELS
    halvings = tf.maximum(halvings, tf.reduce_sum(tf.cast(spare, tf.int32)))
    # The default method differs from Pillow's and browsers' by up to 21 grey levels.
    read = partial(tf.io.decode_jpeg, data, channels=3, dct_method="INTEGER_ACCURATE")
    image = tf.switch_case(halvings, [partial(read, ratio=ratio) for ratio in (1, 2, 4, 8)])
    return image, headers.jpeg_orientation(data)


def _on_white(image: tf.Tensor, drawing: bool) -> tf.Tensor:
    colour, alpha = image[..., :-1], image[..., -1:]

    def blend() -> tf.Tensor:
        ink = tf.cast(255 - colour, tf.uint16) * tf.cast(alpha, tf.uint16)
        blended = 255 - tf.cast(tf.truncatediv(ink + 127, 255), tf.uint8)
        return tf.where(tf.reduce_min(blended) > 200, 255 - alpha, blended) if drawing else blended

    return tf.cond(tf.reduce_min(alpha) == 255, lambda: colour, blend)


def _png(data: tf.Tensor, drawing: bool) -> tuple[tf.Tensor, tf.Tensor]:
    size, bits = headers.png_header(data)
    data = require(_pixels(size) <= MOST_PIXELS, TOO_LARGE, data)

    def few_bits() -> tf.Tensor:
        # Asked for four channels, the decoder gives these files a faint alpha.
        image = tf.io.decode_png(data, channels=0)
        channels = tf.shape(image)[2]
        image = tf.cond(channels % 2 == 0, lambda: _on_white(image, drawing), lambda: image)
        return tf.tile(image, (1, 1, tf.where(channels < 3, 3, 1)))

    image = tf.cond(
        bits < 8, few_bits, lambda: _on_white(tf.io.decode_png(data, channels=4), drawing)
    )
    return image, headers.png_orientation(data)


def deep_pixels(data: tf.Tensor) -> tf.Tensor:
    """Decode a PNG for which `depth.is_deep` holds to upright RGBA floats, with its own values."""

    def appended() -> tf.Tensor:
        values = depth.appended_values(data)
        values = require(tf.size(values) > 0, DAMAGED, values)
        colour = tf.broadcast_to(values, tf.concat([tf.shape(values)[:2], [3]], 0))
        return tf.pad(colour, [(0, 0), (0, 0), (0, 1)], constant_values=65535)

    def sixteen_bits() -> tf.Tensor:
        checked = require(_pixels(headers.png_header(data)[0]) <= MOST_PIXELS, TOO_LARGE, data)
        image = tf.cast(tf.io.decode_png(checked, 4, tf.uint16), tf.float32)
        return _upright(image, headers.png_orientation(data))

    image = tf.cond(depth.has_appendix(data), appended, sixteen_bits)
    return tf.ensure_shape(image, (None, None, 4))


def _scaled(data: tf.Tensor, value_range: depth.ValueRange, drawing: bool) -> tf.Tensor:
    image = deep_pixels(data)
    colour = depth.to_eight_bits(image[..., :3], value_range)
    return _on_white(
        tf.concat([colour, depth.to_eight_bits(image[..., 3:], (0, 65535))], -1), drawing
    )


@cache
def _decoder(drawing: bool) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
    """Tracing this takes most of a second, so every graph that decodes shares it."""

    def decode(data: tf.Tensor, needed_side: tf.Tensor) -> tf.Tensor:
        is_jpeg = headers.starts_with(data, headers.JPEG_SIGNATURE)
        is_png = headers.starts_with(data, headers.PNG_SIGNATURE)
        data = require(is_jpeg | is_png, "the file is not a JPEG or PNG; convert it first", data)
        image, orientation = tf.cond(
            is_jpeg, lambda: _jpeg(data, needed_side), lambda: _png(data, drawing)
        )
        return tf.ensure_shape(_upright(image, orientation), (None, None, 3))

    inputs = [tf.TensorSpec((), tf.string), tf.TensorSpec((), tf.int32)]
    return tf.function(decode, inputs, autograph=False)


def decode_image(
    data: tf.Tensor,
    needed_side: int | None = None,
    drawing: bool = False,
    value_range: depth.ValueRange | None = None,
) -> tf.Tensor:
    """Decode one JPEG or PNG to upright RGB uint8, with transparency on white.

    Args:
        needed_side: The size that the picture is about to be shrunk to. A camera JPEG may then
            come out smaller than it is, but at least twice this size.
        drawing: Whether white ink on nothing, which would vanish, is turned black.
        value_range: Scales a picture of more than 8 bits. With none, it gives its top 8.
    """
    if value_range is not None:
        is_deep = headers.starts_with(data, headers.PNG_SIGNATURE) & (
            (headers.png_header(data)[1] == 16) | depth.has_appendix(data)
        )
        image = tf.cond(
            is_deep,
            lambda: _scaled(data, value_range, drawing),
            lambda: decode_image(data, needed_side, drawing),
        )
        return tf.ensure_shape(image, (None, None, 3))
    return _decoder(drawing)(data, tf.constant(needed_side or MOST_PIXELS))
