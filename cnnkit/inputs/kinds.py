"""What is done in the same way for every kind of input, by that kind's module."""

import errno
import functools
import math
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from cnnkit.errors import CnnkitError
from cnnkit.inputs import audio, convert, decode, image, text, wav
from cnnkit.spec import AudioInput, ImageInput, Input

# Each has `to_input` and `samples`, and those of files have what the readers below trace.
MODULES: dict[str, Any] = {"image": image, "audio": audio, "text": text}
NOUNS = {"image": "pictures", "audio": "sounds", "text": "sentences", "frames": "pictures"}

FileInput = ImageInput | AudioInput
_TRACING = threading.Lock()


def to_input(canvases: tf.Tensor, taken: Input) -> tf.Tensor:
    return MODULES[taken.kind].to_input(canvases, taken)


def kind_of_file(path: str | Path) -> str:
    return "audio" if Path(path).suffix.lower() in wav.SUFFIXES else "image"


def portable_bytes(path: Path, kind: str | None = None, most_bytes: float = math.inf) -> bytes:
    """Return a file in a format that an export reads. Errors give the reason alone."""
    if not path.is_file():  # Opening a pipe would wait for ever.
        raise CnnkitError("it is not a file" if path.exists() else os.strerror(errno.ENOENT))
    module = wav if (kind or kind_of_file(path)) == "audio" else convert
    return module.portable_bytes(path, most_bytes)


@functools.cache
def _traced(function: Callable[..., Any], *settings: Any) -> Callable[[tf.Tensor], Any]:
    with tf.device("CPU"):
        graph = tf.function(lambda data: function(data, *settings), autograph=False)
        return graph.get_concrete_function(tf.TensorSpec((), tf.string))


def _reader(kind: str, function: Callable[..., Any], *settings: Any) -> Callable[[Path], Any]:
    """Return a function of a path that is safe for threads. Its errors give the reason alone."""
    with _TRACING:
        traced = _traced(function, *settings)

    def read(path: Path) -> Any:
        try:
            results = traced(tf.constant(portable_bytes(path, kind)))
        except (tf.errors.OpError, UnicodeDecodeError) as error:
            raise CnnkitError(decode.reason(str(error))) from error
        return tf.nest.map_structure(lambda result: result.numpy(), results)

    return read


def file_reader(taken: FileInput | None) -> Callable[[Path], np.ndarray]:
    """Read a file's canvas or, with no input to prepare it for, all of its pixels."""
    if taken is None:
        return _reader("image", decode.decode_image)
    return _reader(taken.kind, MODULES[taken.kind].bytes_to_canvas, taken)


def example_reader(taken: FileInput) -> Callable[[Path], tuple[np.ndarray, int]]:
    """Read a file's canvas and its identity, which may be `identity.UNKNOWN`."""
    return _reader(taken.kind, MODULES[taken.kind].bytes_to_example, taken)


def identity_reader(kind: str) -> Callable[[Path], int]:
    return _reader(kind, MODULES[kind].identify)
