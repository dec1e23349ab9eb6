"""WAV bytes to samples, as graph ops. TensorFlow's own decoder reads 16-bit files only."""

import io
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import tensorflow as tf

from cnnkit.errors import CnnkitError
from cnnkit.inputs.decode import require
from cnnkit.ops import loops

MOST_SAMPLES = 500_000_000
TOO_LONG = f"the sound is over the limit of {MOST_SAMPLES // 10**6} million samples"
NOT_WAV = "the file is not a WAV of integers or floats; convert it first"
NOT_A_SOUND = "not a WAV, FLAC, Ogg, MP3, AIFF or AU sound"
SUFFIXES = {
    ".wav",
    ".wave",
    ".flac",
    ".ogg",
    ".oga",
    ".opus",
    ".mp3",
    ".aif",
    ".aiff",
    ".au",
    ".m4a",
}
_NATIVE = ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")
_INTEGERS, _FLOATS, _EXTENSIBLE, _PADDED = 1, 3, 0xFFFE, -1
_MOST_CHUNKS = 100
# A FLAC that was written to a pipe is said to have more frames than this.
_UNKNOWN_LENGTH = 1 << 62
_FRAMES_AT_ONCE = 1 << 18
_LOWEST_SENT_RATE, _HIGHEST_RATE = 16_000, 768_000
_WRONG_RATE = "its rate is not from 1 to 768 kHz"


def _shrunk(samples: np.ndarray, share: float) -> np.ndarray:
    length = max(round(len(samples) * share), 1)
    return np.fft.irfft(np.fft.rfft(samples)[: length // 2 + 1], length) * share


class _Stream(soundfile.SoundFile):
    """Read from start to end. Otherwise the library seeks, which fails if the length is unknown."""

    def seekable(self) -> bool:
        return False


def _as_mono_wav(sound: _Stream, most_bytes: float) -> bytes:
    """Keep every bit if that fits. Otherwise take 16 bits, and then a lower rate."""
    frames = sound.frames if sound.frames < _UNKNOWN_LENGTH else 0
    is_roomy = 4 * frames < most_bytes and (frames or math.isinf(most_bytes))
    rate, subtype = sound.samplerate, "FLOAT" if is_roomy else "PCM_16"
    if 2 * frames > most_bytes:
        rate = min(rate, max(int(rate * most_bytes / (2 * frames)), _LOWEST_SENT_RATE))
    with soundfile.SoundFile(buffer := io.BytesIO(), "w", rate, 1, subtype, format="WAV") as out:
        # Whole seconds have a whole number of samples at either rate.
        while len(piece := sound.read(10 * sound.samplerate, "float32", always_2d=True)):
            mono = piece.mean(1)
            out.write(mono if rate == sound.samplerate else _shrunk(mono, rate / sound.samplerate))
            if out.frames > MOST_SAMPLES:
                raise CnnkitError(TOO_LONG)
    return buffer.getvalue()


def _tag_size(start: bytes) -> int:
    """Return the size of the ID3 tag that some editors put first. Its bytes have 7 bits each."""
    if not start.startswith(b"ID3"):
        return 0
    return 10 + sum(byte << 7 * place for place, byte in enumerate(start[9:5:-1]))


def portable_bytes(path: Path, most_bytes: float = math.inf) -> bytes:
    """Return a sound as WAV: the file itself, if `Sound` reads it and it is small enough.

    Raises:
        CnnkitError: With the reason alone. The caller adds the file's name.
    """
    try:
        with path.open("rb") as file:
            tag_size = _tag_size(file.read(10))
            file.seek(tag_size)
            is_riff = file.read(4) == b"RIFF"
            file.seek(tag_size * is_riff)
            source = io.BytesIO(file.read()) if tag_size and is_riff else file
            with _Stream(source) as sound:
                if sound.samplerate > _HIGHEST_RATE:
                    raise CnnkitError(_WRONG_RATE)
                if sound.frames < _UNKNOWN_LENGTH and sound.frames * sound.channels > MOST_SAMPLES:
                    raise CnnkitError(TOO_LONG)
                if is_riff and sound.subtype in _NATIVE and path.stat().st_size <= most_bytes:
                    return path.read_bytes()[tag_size:]
                return _as_mono_wav(sound, most_bytes)
    except soundfile.SoundFileError:
        raise CnnkitError(NOT_A_SOUND) from None
    except OSError as error:
        raise CnnkitError(error.strerror) from error


def rate_and_seconds(path: Path) -> tuple[int, float]:
    """Ask the header, unless it cannot say."""
    with path.open("rb") as file, suppress(soundfile.SoundFileError), _Stream(file) as sound:
        if sound.frames < _UNKNOWN_LENGTH:
            return sound.samplerate, sound.frames / sound.samplerate
    header = soundfile.info(io.BytesIO(portable_bytes(path)))
    return header.samplerate, header.duration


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


def _scaled(raw: tf.Tensor, dtype: tf.DType, full: float = 1.0, centre: float = 0.0) -> tf.Tensor:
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
    (_INTEGERS, 8): partial(_scaled, dtype=tf.uint8, full=128.0, centre=128.0),
    (_INTEGERS, 16): partial(_scaled, dtype=tf.int16, full=2.0**15),
    (_INTEGERS, 24): _three_bytes,
    (_INTEGERS, 32): partial(_scaled, dtype=tf.int32, full=2.0**31),
    (_PADDED, 32): _three_bytes_in_four,
    (_FLOATS, 32): partial(_scaled, dtype=tf.float32),
    (_FLOATS, 64): partial(_scaled, dtype=tf.float64),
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
        data = require((rate >= 1000) & (rate <= _HIGHEST_RATE), _WRONG_RATE, data)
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
