"""WAV bytes to samples, as graph ops. TensorFlow's own decoder reads 16-bit files only."""

import io
from pathlib import Path

import soundfile
import tensorflow as tf

from cnnkit.errors import CnnkitError
from cnnkit.inputs.decode import require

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


def portable_bytes(path: Path) -> bytes:
    """Return a sound as WAV: the file itself if `decode` reads it. Errors give the reason alone."""
    try:
        with path.open("rb") as file, soundfile.SoundFile(file) as sound:
            if sound.frames * sound.channels > MOST_SAMPLES:
                raise CnnkitError(TOO_LONG)
            if (
                sound.format in ("WAV", "WAVEX")
                and sound.subtype in _NATIVE
                and sound.endian != "BIG"
            ):
                return path.read_bytes()
            mono = sound.read(dtype="float32", always_2d=True).mean(1)
            soundfile.write(buffer := io.BytesIO(), mono, sound.samplerate, "FLOAT", format="WAV")
    except soundfile.SoundFileError:
        raise CnnkitError(NOT_A_SOUND) from None
    except OSError as error:
        raise CnnkitError(error.strerror) from error
    return buffer.getvalue()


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


def decode(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the mean of the channels, on no particular scale, and the sample rate."""
    zero = tf.constant(0, tf.int64)
    is_wav = (_piece(data, zero, 4) == b"RIFF") & (_piece(data, zero + 8, 4) == b"WAVE")
    data = require(is_wav, NOT_WAV, data)
    header, _ = _chunk(data, b"fmt ")
    tag, channels, bits = (_number(data, header + offset, 2) for offset in (0, 2, 14))
    tag = tf.where(tag == _EXTENSIBLE, _number(data, header + 24, 2), tag)
    rate = _number(data, header + 4, 4)

    def plain(dtype: tf.DType, centre: float = 0.0) -> tf.Tensor:
        return tf.cast(tf.io.decode_raw(raw, dtype), tf.float32) - centre

    def three_bytes() -> tf.Tensor:
        rows = tf.pad(tf.reshape(tf.io.decode_raw(raw, tf.uint8), (-1, 3)), [(0, 0), (1, 0)])
        return tf.cast(tf.bitcast(rows, tf.int32), tf.float32)

    readers = {
        (_INTEGERS, 8): lambda: plain(tf.uint8, 128.0),
        (_INTEGERS, 16): lambda: plain(tf.int16),
        (_INTEGERS, 24): three_bytes,
        (_INTEGERS, 32): lambda: plain(tf.int32),
        (_FLOATS, 32): lambda: plain(tf.float32),
        (_FLOATS, 64): lambda: plain(tf.float64),
    }
    matches = tf.stack([(tag == kind) & (bits == size) for kind, size in readers])
    data = require(tf.reduce_any(matches) & (channels > 0), NOT_WAV, data)
    data = require((rate >= 1000) & (rate <= 768_000), "its rate is not from 1 to 768 kHz", data)
    start, size = _chunk(data, b"data")
    # A recorder that streams cannot know the size, and writes 0 or too much.
    rest = tf.cast(tf.strings.length(data), tf.int64) - start
    size = tf.where(size == 0, rest, tf.minimum(size, rest))
    frame = tf.maximum(channels * bits // 8, 1)
    data = require(size >= frame, "the sound is empty", data)
    data = require(size // frame * channels <= MOST_SAMPLES, TOO_LONG, data)
    raw = _piece(data, start, size // frame * frame)
    values = tf.switch_case(tf.argmax(tf.cast(matches, tf.int32), 0, tf.int32), [*readers.values()])
    mono = tf.reduce_mean(tf.reshape(values, (-1, tf.cast(channels, tf.int32))), 1)
    return tf.where(tf.math.is_finite(mono), mono, 0.0), tf.cast(rate, tf.int32)
