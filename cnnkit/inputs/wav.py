"""WAV bytes to samples, as graph ops. TensorFlow's own decoder reads 16-bit files only."""

from collections.abc import Callable
from functools import partial
from typing import Any

from cnnkit.inputs.decode import require
from cnnkit.ops import loops
from cnnkit.optional import tf

MOST_SAMPLES = 500_000_000
TOO_LONG = f"the sound is over the limit of {MOST_SAMPLES // 10**6} million samples"
NOT_WAV = "the file is not a WAV of integers or floats; convert it first"
_INTEGERS, _FLOATS, _EXTENSIBLE, _PADDED = 1, 3, 0xFFFE, -1
_MOST_CHUNKS = 100
_FRAMES_AT_ONCE = 1 << 18
HIGHEST_RATE = 768_000
WRONG_RATE = "its rate is not from 1 to 768 kHz"


def _piece(data: tf.Tensor, start: tf.Tensor, length: tf.Tensor | int) -> tf.Tensor:
    end = tf.cast(tf.strings.length(data), tf.int64)
    return tf.strings.substr(data, tf.minimum(start, end), tf.cast(length, tf.int64))


def _number(data: tf.Tensor, start: tf.Tensor, size: int) -> tf.Tensor:
    return tf.io.decode_raw(_piece(data, start, size), tf.int64, fixed_length=8)[0]


def _without_tag(data: tf.Tensor) -> tf.Tensor:
    def cut() -> tf.Tensor:
        digits = [_number(data, tf.constant(place, tf.int64), 1) for place in range(9, 5, -1)]
        size = 10 + sum(digit * 128**place for place, digit in enumerate(digits))
        return _piece(data, size, tf.strings.length(data))

    return tf.cond(tf.strings.substr(data, 0, 3) == b"ID3", cut, lambda: data)


def _chunk(data: tf.Tensor, name: bytes) -> tuple[tf.Tensor, tf.Tensor]:
    """Return where a chunk's contents start, and their size. With none, the start is the end."""

    def skip(start: tf.Tensor) -> list[tf.Tensor]:
        size = _number(data, start + 4, 4)
        return [start + 8 + size + size % 2]

    (start,) = tf.while_loop(
        lambda start: _piece(data, start, 4) != name,
        skip,
        [tf.constant(12, tf.int64)],
        maximum_iterations=_MOST_CHUNKS,
    )
    found = _piece(data, start, 4) == name
    return tf.where(found, start + 8, 1 << 40), _number(data, start + 4, 4)


def _scaled(raw: tf.Tensor, dtype: str, full: float = 1.0, centre: float = 0.0) -> tf.Tensor:
    return (tf.cast(tf.io.decode_raw(raw, dtype), tf.float32) - centre) / full


def _three_bytes(raw: tf.Tensor) -> tf.Tensor:
    rows = tf.pad(tf.reshape(tf.io.decode_raw(raw, tf.uint8), (-1, 3)), [(0, 0), (1, 0)])
    return tf.cast(tf.bitcast(rows, tf.int32), tf.float32) / 2.0**31


def _three_bytes_in_four(raw: tf.Tensor) -> tf.Tensor:
    """The standard leaves the lowest byte empty, and `arecord` the highest."""
    values = tf.io.decode_raw(raw, tf.int32)
    is_low = tf.reduce_any(tf.bitwise.bitwise_and(values, 255) != 0)
    return tf.cast(tf.where(is_low, tf.bitwise.left_shift(values, 8), values), tf.float32) / 2.0**31


# By the kind of number and the bits that each sample takes up.
_READERS: dict[tuple[int, int], Callable[[tf.Tensor], tf.Tensor]] = {
    (_INTEGERS, 8): partial(_scaled, dtype="uint8", full=128.0, centre=128.0),
    (_INTEGERS, 16): partial(_scaled, dtype="int16", full=2.0**15),
    (_INTEGERS, 24): _three_bytes,
    (_INTEGERS, 32): partial(_scaled, dtype="int32", full=2.0**31),
    (_PADDED, 32): _three_bytes_in_four,
    (_FLOATS, 32): partial(_scaled, dtype="float32"),
    (_FLOATS, 64): partial(_scaled, dtype="float64"),
}


class Sound:
    """A WAV file's bytes, decoded a piece at a time, so that memory does not grow with its length.

    Attributes:
        rate: The frames in a second.
        frames: How many there are. A frame has a sample for each channel.
    """

    def __init__(self, data: tf.Tensor) -> None:
        zero, data = tf.constant(0, tf.int64), _without_tag(data)
        is_wav = (_piece(data, zero, 4) == b"RIFF") & (_piece(data, zero + 8, 4) == b"WAVE")
        data = require(is_wav, NOT_WAV, data)
        header, _ = _chunk(data, b"fmt ")
        tag, channels, block, used = (_number(data, header + at, 2) for at in (0, 2, 12, 14))
        tag = tf.where(tag == _EXTENSIBLE, _number(data, header + 24, 2), tag)
        # Samples of 12 or 20 bits are padded, so the size of a frame gives their width.
        bits, least = 8 * (block // tf.maximum(channels, 1)), (used + 7) // 8 * 8
        bits = tf.where((bits < least) | (bits > least + 8), least, bits)
        is_padded = (tag == _INTEGERS) & (used == 24) & (bits == 32)
        tag = tf.where(is_padded, tf.constant(_PADDED, tf.int64), tag)
        rate = _number(data, header + 4, 4)
        matches = tf.stack([(tag == kind) & (bits == size) for kind, size in _READERS])
        data = require(tf.reduce_any(matches) & (channels > 0), NOT_WAV, data)
        data = require((rate >= 1000) & (rate <= HIGHEST_RATE), WRONG_RATE, data)
        start, size = _chunk(data, b"data")
        # A recorder that streams cannot know the size, and writes 0 or too much.
        rest = tf.cast(tf.strings.length(data), tf.int64) - start
        self._frame_bytes = tf.maximum(channels * bits // 8, 1)
        frames = tf.where(size == 0, rest, tf.minimum(size, rest)) // self._frame_bytes
        frames = require(frames > 0, "the sound is empty", frames)
        self.frames = require(frames * channels <= MOST_SAMPLES, TOO_LONG, frames)
        self.rate, self._data, self._start, self._channels = rate, data, start, channels
        self._reader = tf.argmax(tf.cast(matches, tf.int32), 0, tf.int32)

    def read(self, first: tf.Tensor | int, count: tf.Tensor) -> tf.Tensor:
        """Return the mean of the channels, from -1 to 1, for up to `count` frames."""
        size = tf.minimum(count, self.frames - first) * self._frame_bytes
        raw = _piece(self._data, self._start + first * self._frame_bytes, size)
        values = tf.switch_case(self._reader, [partial(read, raw) for read in _READERS.values()])
        mono = tf.reduce_mean(tf.reshape(values, (-1, tf.cast(self._channels, tf.int32))), 1)
        return tf.where(tf.math.is_finite(mono), mono, 0.0)

    def map_pieces(
        self, function: Callable[[tf.Tensor], tf.Tensor], dtype: tf.DType, block: Any = 1
    ) -> tf.Tensor:
        """Give `function` the sound in pieces of whole blocks, and join its results."""
        length = tf.cast(-(-_FRAMES_AT_ONCE // block) * block, tf.int64)
        (joined,) = loops.joined(
            lambda number: [function(self.read(tf.cast(number, tf.int64) * length, length))],
            -(-self.frames // length),
            [dtype],
        )
        return joined
