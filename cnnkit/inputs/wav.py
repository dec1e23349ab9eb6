"""WAV bytes to samples, as graph ops. TensorFlow's own decoder reads 16-bit files only."""

import io
import math
from collections.abc import Callable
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
_INTEGERS, _FLOATS, _EXTENSIBLE = 1, 3, 0xFFFE
_MOST_CHUNKS = 100
_FRAMES_AT_ONCE = 1 << 18
_LOWEST_SENT_RATE = 16_000
_WRONG_RATE = "its rate is not from 1 to 768 kHz"


def _shrunk(samples: np.ndarray, share: float) -> np.ndarray:
    length = max(round(len(samples) * share), 1)
    return np.fft.irfft(np.fft.rfft(samples)[: length // 2 + 1], length) * share


def _as_mono_wav(sound: soundfile.SoundFile, most_bytes: float) -> bytes:
    """Keep every bit if that fits. Otherwise take 16 bits, and then a lower rate."""
    rate, subtype = sound.samplerate, "FLOAT" if 4 * sound.frames < most_bytes else "PCM_16"
    if 2 * sound.frames > most_bytes:
        rate = min(rate, max(int(rate * most_bytes / (2 * sound.frames)), _LOWEST_SENT_RATE))
    with soundfile.SoundFile(buffer := io.BytesIO(), "w", rate, 1, subtype, format="WAV") as out:
        # Whole seconds have a whole number of samples at either rate.
        for piece in sound.blocks(10 * sound.samplerate, dtype="float32", always_2d=True):
            mono = piece.mean(1)
            out.write(mono if rate == sound.samplerate else _shrunk(mono, rate / sound.samplerate))
    return buffer.getvalue()


def portable_bytes(path: Path, most_bytes: float = math.inf) -> bytes:
    """Return a sound as WAV: the file itself, if `Sound` reads it and it is small enough.

    Raises:
        CnnkitError: With the reason alone. The caller adds the file's name.
    """
    try:
        with path.open("rb") as file, soundfile.SoundFile(file) as sound:
            if sound.frames * sound.channels > MOST_SAMPLES:
                raise CnnkitError(TOO_LONG)
            is_wav = sound.format in ("WAV", "WAVEX") and sound.endian != "BIG"
            if is_wav and sound.subtype in _NATIVE and path.stat().st_size <= most_bytes:
                return path.read_bytes()
            return _as_mono_wav(sound, most_bytes)
    except soundfile.SoundFileError:
        raise CnnkitError(NOT_A_SOUND) from None
    except OSError as error:
        raise CnnkitError(error.strerror) from error


def _piece(data: tf.Tensor, start: tf.Tensor, length: tf.Tensor | int) -> tf.Tensor:
    end = tf.cast(tf.strings.length(data), tf.int64)
    return tf.strings.substr(data, tf.minimum(start, end), tf.cast(length, tf.int64))


def _number(data: tf.Tensor, start: tf.Tensor, size: int) -> tf.Tensor:
    return tf.io.decode_raw(_piece(data, start, size), tf.int64, fixed_length=8)[0]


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


_READERS: dict[tuple[int, int], Callable[[tf.Tensor], tf.Tensor]] = {
    (_INTEGERS, 8): partial(_scaled, dtype=tf.uint8, full=128.0, centre=128.0),
    (_INTEGERS, 16): partial(_scaled, dtype=tf.int16, full=2.0**15),
    (_INTEGERS, 24): _three_bytes,
    (_INTEGERS, 32): partial(_scaled, dtype=tf.int32, full=2.0**31),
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
        zero = tf.constant(0, tf.int64)
        is_wav = (_piece(data, zero, 4) == b"RIFF") & (_piece(data, zero + 8, 4) == b"WAVE")
        data = require(is_wav, NOT_WAV, data)
        header, _ = _chunk(data, b"fmt ")
        tag, channels, bits = (_number(data, header + offset, 2) for offset in (0, 2, 14))
        tag = tf.where(tag == _EXTENSIBLE, _number(data, header + 24, 2), tag)
        rate = _number(data, header + 4, 4)
        matches = tf.stack([(tag == kind) & (bits == size) for kind, size in _READERS])
        data = require(tf.reduce_any(matches) & (channels > 0), NOT_WAV, data)
        data = require((rate >= 1000) & (rate <= 768_000), _WRONG_RATE, data)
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
