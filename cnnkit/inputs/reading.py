"""Reading pictures and sounds from files, with the graph ops that an export uses."""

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
from cnnkit.inputs import convert, decode, pixels, stretches, wav
from cnnkit.inputs.base import Input

# Each has `bytes_to_canvas`, `bytes_to_example` and `identify`.
DECODERS: dict[str, Any] = {"image": pixels, "audio": stretches}
_TRACING = threading.Lock()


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


def file_reader(input_spec: Input | None) -> Callable[[Path], np.ndarray]:
    """Read a file's canvas or, with no input to prepare it for, all of its pixels."""
    if input_spec is None:
        return _reader("image", decode.decode_image)
    return _reader(input_spec.kind, DECODERS[input_spec.kind].bytes_to_canvas, input_spec)


def example_reader(input_spec: Input) -> Callable[[Path], tuple[np.ndarray, int]]:
    """Read a file's canvas and its identity, which may be `identity.UNKNOWN`."""
    return _reader(input_spec.kind, DECODERS[input_spec.kind].bytes_to_example, input_spec)


def identity_reader(kind: str) -> Callable[[Path], int]:
    return _reader(kind, DECODERS[kind].identify)
