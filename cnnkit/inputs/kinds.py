"""What is done in the same way for every kind of input, by that kind's module."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from cnnkit.errors import CnnkitError
from cnnkit.inputs import audio, convert, decode, image, text, wav
from cnnkit.spec import AudioInput, ImageInput, Input

# Each has `to_input` and `samples`, and those of files have `bytes_to_canvas`.
MODULES: dict[str, Any] = {"image": image, "audio": audio, "text": text}
NOUNS = {"image": "pictures", "audio": "sounds", "text": "sentences", "frames": "pictures"}

FileInput = ImageInput | AudioInput


def to_input(canvases: tf.Tensor, taken: Input) -> tf.Tensor:
    return MODULES[taken.kind].to_input(canvases, taken)


def kind_of_file(path: str | Path) -> str:
    return "audio" if Path(path).suffix.lower() in wav.SUFFIXES else "image"


def portable_bytes(path: Path, kind: str | None = None) -> bytes:
    """Return a file in a format that an export reads. Errors give the reason alone."""
    return (wav if (kind or kind_of_file(path)) == "audio" else convert).portable_bytes(path)


@functools.cache
def _reader(taken: FileInput | None) -> Callable[[tf.Tensor], tf.Tensor]:
    def read(data: tf.Tensor) -> tf.Tensor:
        return (
            MODULES[taken.kind].bytes_to_canvas(data, taken) if taken else decode.decode_image(data)
        )

    with tf.device("CPU"):
        return tf.function(read, autograph=False).get_concrete_function(
            tf.TensorSpec((), tf.string)
        )


def file_reader(taken: FileInput | None) -> Callable[[Path], np.ndarray]:
    """Return a function, safe for threads, from a path to a canvas (or to all of its pixels).

    It raises `CnnkitError` with the reason alone.
    """
    traced = _reader(taken)

    def read(path: Path) -> np.ndarray:
        try:
            return traced(
                tf.constant(portable_bytes(path, taken.kind if taken else "image"))
            ).numpy()
        except (tf.errors.OpError, UnicodeDecodeError) as error:
            raise CnnkitError(decode.reason(str(error))) from error

    return read
