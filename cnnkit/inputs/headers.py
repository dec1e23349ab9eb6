"""Reading JPEG and PNG headers with graph ops, so that the served graph can do it too."""

from cnnkit.optional import tf

JPEG_SIGNATURE = b"\xff\xd8\xff"
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_ORIENTATION_TAG = 0x0112
# Cameras write a dozen segments before the pixels. The bound keeps a crafted file cheap.
_MOST_SEGMENTS = 1024


def piece(data: tf.Tensor, start: tf.Tensor | int, length: tf.Tensor | int) -> tf.Tensor:
    """Return bytes of `data`, fewer or none where it ends early."""
    return tf.strings.substr(data, tf.clip_by_value(start, 0, tf.strings.length(data)), length)


def starts_with(data: tf.Tensor, signature: bytes) -> tf.Tensor:
    return tf.strings.substr(data, 0, len(signature)) == signature


def _octets(data: tf.Tensor, start: tf.Tensor | int, count: int) -> tf.Tensor:
    # Padded by hand: `fixed_length` leaves the end of its output unset for short strings.
    padded = tf.strings.substr(piece(data, start, count) + bytes(count), 0, count)
    return tf.cast(tf.ensure_shape(tf.io.decode_raw(padded, tf.uint8), [count]), tf.int32)


def png_header(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return a PNG's [height, width] as int64, and its bit depth."""
    header = _octets(data, 16, 9)
    sides = tf.cast(tf.reshape(header[:8], (2, 4)), tf.int64) * [1 << 24, 1 << 16, 1 << 8, 1]
    return tf.reduce_sum(sides, 1)[::-1], header[8]


def _tiff_orientation(tiff: tf.Tensor) -> tf.Tensor:
    """Return the orientation in EXIF data: 1 to 8, and 1 if it has none."""

    def read() -> tf.Tensor:
        little = starts_with(tiff, b"II")
        short = tf.where(little, [1, 256], [256, 1])
        # An offset has four bytes, but the first directory lies in the first 64 KB.
        directory = tf.reduce_sum(_octets(tiff, tf.where(little, 4, 6), 2) * short)
        count = tf.reduce_sum(_octets(tiff, directory, 2) * short)
        count = tf.clip_by_value((tf.strings.length(tiff) - directory - 2) // 12, 0, count)
        entries = tf.io.decode_raw(piece(tiff, directory + 2, 12 * count), tf.uint8)
        shorts = tf.reduce_sum(tf.reshape(tf.cast(entries, tf.int32), (count, 6, 2)) * short, 2)
        # The value should be a short, though some editors write a long, whose other half is 0.
        values = tf.where(shorts[:, 1] == 4, shorts[:, 4] + shorts[:, 5], shorts[:, 4])
        value = tf.reduce_max(tf.where(shorts[:, 0] == _ORIENTATION_TAG, values, 1))
        return tf.where((value >= 1) & (value <= 8), value, 1)

    return tf.cond(tf.strings.length(tiff) > 8, read, lambda: tf.constant(1))


def jpeg_orientation(data: tf.Tensor) -> tf.Tensor:
    def step(start: tf.Tensor, tiff: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, ...]:
        lead, marker, high, low = tf.unstack(_octets(data, start, 4))
        length = 256 * high + low
        found = (marker == 0xE1) & (piece(data, start + 4, 6) == b"Exif\0\0")
        tiff = piece(data, start + 10, tf.where(found, tf.maximum(length - 8, 0), 0))
        ended = found | (lead != 0xFF) | (marker == 0xDA)
        return start + tf.where(marker == 0xFF, 1, 2 + length), tiff, ended

    # Walking the segments is slow, and most files that are not from a camera have no EXIF at all.
    absent = tf.size(tf.strings.split(data, b"Exif\0\0", 1)) < 2
    _, tiff, _ = tf.while_loop(
        lambda start, tiff, ended: ~ended,
        step,
        (tf.constant(2), tf.constant(b""), absent),
        maximum_iterations=_MOST_SEGMENTS,
    )
    return _tiff_orientation(tiff)


def png_orientation(data: tf.Tensor) -> tf.Tensor:
    # The chunk may follow thousands of others. Its name and TIFF mark are eight telling bytes.
    found = []
    for mark in (b"II*\0", b"MM\0*"):
        parts = tf.strings.split(data, b"eXIf" + mark, 1)
        found.append(tf.where(tf.size(parts) > 1, mark + piece(parts[-1], 0, 1 << 16), b""))
    return _tiff_orientation(found[0] + found[1])
