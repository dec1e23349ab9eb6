"""Pictures of more than 8 bits. One range for a whole data set brings them to 0..255.

An export reads only JPEG and PNG, and a client does not know its range. So a TIFF or an array is
sent as an 8-bit PNG, followed by its own values as floats for a model that has a range.
"""

import struct
from collections.abc import Iterable

import numpy as np

from cnnkit.inputs import headers, identity
from cnnkit.optional import tf

# The values that become black and white.
type ValueRange = tuple[float, float]

EIGHT_BITS = (0.0, 255.0)
_WHOLE_RANGES = tuple((0.0, 2.0**bits - 1) for bits in (8, 10, 12, 14, 16))
_FLOAT_RANGES = ((0.0, 1.0), (-1.0, 1.0), *_WHOLE_RANGES)
# Resampling takes floats a little past their range.
_OVERSHOOT = 0.05
_MARK = b"cnnkit:f"
_ENDING = struct.Struct("<3i8s")


def _extremes(picture: np.ndarray) -> list[float]:
    """Return the least and the greatest value, and the same without a few stuck pixels."""
    values = picture[np.isfinite(picture)] if picture.dtype.kind == "f" else picture.ravel()
    if not values.size:
        return [np.nan] * 4
    stuck = max(values.size // 2000, values.size > 100)
    return np.partition(values, places := [0, -1, stuck, -1 - stuck])[places].tolist()


def range_of(pictures: Iterable[np.ndarray], is_alone: bool = False) -> ValueRange:
    """Return the usual range that these values fill, such as 12 bits or 0..1, or else their own.

    Args:
        is_alone: Whether this is one picture, which may just be dark, and not a data set.
    """
    rows, has_floats = [], False
    for picture in pictures:
        rows.append(_extremes(picture))
        has_floats |= picture.dtype.kind == "f"
    if not (rows := [row for row in rows if not np.isnan(row[0])]):
        return EIGHT_BITS
    (low, _, inner_low, _), (_, high, _, inner_high) = np.min(rows, 0), np.max(rows, 0)
    # In a noisy picture, a few values far from all the others are the sensor's faults.
    if 0 < 3 * (inner_high - inner_low) < high - low and high > 255:
        low, high = inner_low, inner_high
    for black, white in _FLOAT_RANGES if has_floats else _WHOLE_RANGES:
        margin = _OVERSHOOT * (white - black) * has_floats
        if black - margin <= low and high <= white + margin:
            is_plain = (black, white) == EIGHT_BITS and (high - low >= 16 or not has_floats)
            is_dark = is_alone and (white != 255 or low == high)
            if is_plain or is_dark or high - low >= (white - black) / 5 or low == high:
                return black, white
            break
    return float(low), float(max(high, low + 1e-6 * max(abs(low), 1e-20)))


def to_eight_bits(values: tf.Tensor, value_range: ValueRange) -> tf.Tensor:
    black, white = value_range
    values = (tf.cast(values, tf.float32) - black) * (255 / (white - black))
    values = tf.where(tf.math.is_nan(values), 0.0, values)
    return tf.cast(tf.round(tf.clip_by_value(values, 0, 255)), tf.uint8)


def identities(pictures: np.ndarray) -> np.ndarray:
    """Take a batch. A picture with no more than 8 bits in it is the same as its 8-bit file."""
    values = np.asarray(pictures, "float32")
    found = identity.of_pictures(tf.constant(values)).numpy()
    for step in (257, 1):
        with np.errstate(invalid="ignore"):
            narrow = (values / step).astype("uint8")
        if (fits := (narrow * np.float32(step) == values).all((1, 2, 3))).any():
            found[fits] = identity.of_pictures(tf.constant(narrow[fits]))
    return found


def appendix(picture: np.ndarray) -> bytes:
    """Return what follows a PNG to give its own values. Take (height, width, channels)."""
    return picture.astype("<f4").tobytes() + _ENDING.pack(*picture.shape, _MARK)


def is_deep(data: bytes) -> bool:
    is_png = data.startswith(headers.PNG_SIGNATURE)
    return is_png and (data[24:25] == b"\x10" or data.endswith(_MARK))


def has_appendix(data: tf.Tensor) -> tf.Tensor:
    return headers.piece(data, tf.strings.length(data) - len(_MARK), len(_MARK)) == _MARK


def appended_values(data: tf.Tensor) -> tf.Tensor:
    end = tf.strings.length(data) - _ENDING.size
    shape = tf.ensure_shape(tf.io.decode_raw(headers.piece(data, end, 12), tf.int32), [3])
    size = 4 * tf.reduce_prod(shape)
    return tf.reshape(tf.io.decode_raw(headers.piece(data, end - size, size), tf.float32), shape)
