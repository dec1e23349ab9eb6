"""Sound files of any format, to the WAV bytes that an export reads."""

import io
import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile

from cnnkit.errors import CnnkitError
from cnnkit.inputs.wav import HIGHEST_RATE, MOST_SAMPLES, TOO_LONG, WRONG_RATE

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
# A FLAC that was written to a pipe is said to have more frames than this.
_UNKNOWN_LENGTH = 1 << 62
_LOWEST_SENT_RATE = 16_000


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
    """Return a sound as WAV: the file itself, if `wav.Sound` reads it and it is small enough.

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
                if sound.samplerate > HIGHEST_RATE:
                    raise CnnkitError(WRONG_RATE)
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
