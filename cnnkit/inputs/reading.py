"""Reading pictures and sounds from files, with the graph ops that an export uses."""

import errno
import functools
import math
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cnnkit.errors import CnnkitError
from cnnkit.inputs import convert, decode, depth, identity, pixels, sound_files, stretches
from cnnkit.inputs.base import Input
from cnnkit.optional import tf

# Each has `bytes_to_canvas`, `bytes_to_example` and `identify`.
DECODERS: dict[str, Any] = {"image": pixels, "audio": stretches}
_TRACING = threading.Lock()

# A file, a picture in memory, or bytes that an export reads.
type Readable = Path | convert.InMemory | bytes


def kind_of_file(path: str | Path) -> str:
    return "audio" if Path(path).suffix.lower() in sound_files.SUFFIXES else "image"


def portable_bytes(given: Readable, kind: str | None = None, most_bytes: float = math.inf) -> bytes:
    """Return an example in a format that an export reads. Errors give the reason alone."""
    if isinstance(given, bytes):
        return given
    if isinstance(given, convert.InMemory):
        return convert.portable_bytes(given, most_bytes)
    if not given.is_file():  # Opening a pipe would wait for ever.
        raise CnnkitError("it is not a file" if given.exists() else os.strerror(errno.ENOENT))
    module = sound_files if (kind or kind_of_file(given)) == "audio" else convert
    return module.portable_bytes(given, most_bytes)


@functools.cache
def _traced(function: Callable[..., Any], *settings: Any) -> Callable[[tf.Tensor], Any]:
    with tf.device("CPU"):
        graph = tf.function(lambda data: function(data, *settings), autograph=False)
        return graph.get_concrete_function(tf.TensorSpec((), tf.string))


@functools.cache
def _traced_for_several(identify: Callable[..., Any]) -> Callable[[tf.Tensor], Any]:
    def each(files: tf.Tensor) -> tf.Tensor:
        return tf.map_fn(identify, files, fn_output_signature=tf.int64, parallel_iterations=1)

    with tf.init_scope():
        return tf.function(each, autograph=False).get_concrete_function(
            tf.TensorSpec([None], tf.string)
        )


def _reader(kind: str, function: Callable[..., Any], *settings: Any) -> Callable[[Readable], Any]:
    """Return a function of a path that is safe for threads. Its errors give the reason alone."""
    with _TRACING:
        traced = _traced(function, *settings)

    def read(path: Readable) -> Any:
        try:
            results = traced(tf.constant(portable_bytes(path, kind)))
        except (tf.errors.OpError, UnicodeDecodeError) as error:
            raise CnnkitError(decode.reason(str(error))) from error
        return tf.nest.map_structure(lambda result: result.numpy(), results)

    return read


def file_reader(input_spec: Input) -> Callable[[Readable], np.ndarray]:
    """Read a file's canvas."""
    return _reader(input_spec.kind, DECODERS[input_spec.kind].bytes_to_canvas, input_spec)


def picture_reader(image: Input) -> Callable[[Readable], np.ndarray]:
    """Read a picture for a model that resizes it by itself."""
    return _reader(image.kind, pixels.decoded, image)


def own_values(given: Readable) -> np.ndarray:
    """Return a picture as upright RGB: uint8, or wider if it has more than 8 bits."""
    if not depth.is_deep(data := portable_bytes(given, "image")):
        return _reader("image", decode.decode_image)(data)
    values = _reader("image", decode.deep_pixels)(data)[..., :3]
    # Only floats may mean 0..1, and a float picture of whole numbers does so only if it is binary.
    is_whole = values.max() > 1 and abs(values).max() < 2**31 and (values == values.round()).all()
    return values.astype("int32") if is_whole else values


def whole_picture_reader(value_range: depth.ValueRange | None) -> Callable[[Readable], np.ndarray]:
    """Read all of a picture's pixels. With no range, one of more than 8 bits has its own."""

    def read(given: Readable) -> np.ndarray:
        if not depth.is_deep(data := portable_bytes(given, "image")):
            return own_values(data)
        own_range = value_range or depth.range_of([own_values(data)], is_alone=True)
        try:
            return decode.decode_image(tf.constant(data), value_range=own_range).numpy()
        except tf.errors.OpError as error:
            raise CnnkitError(decode.reason(str(error))) from error

    return read


def example_reader(input_spec: Input) -> Callable[[Path], tuple[np.ndarray, int]]:
    """Read a file's canvas and its identity, which may be `identity.UNKNOWN`."""
    both = _reader(input_spec.kind, DECODERS[input_spec.kind].bytes_to_example, input_spec)

    def read(path: Path) -> tuple[np.ndarray, int]:
        canvas, found = both(data := portable_bytes(path, input_spec.kind))
        return canvas, identity.UNKNOWN if depth.is_deep(data) else found

    return read


def identities_of(kind: str, paths: Sequence[Path]) -> list[int] | None:
    """Identify small files in one call, which is quicker. Return None if one needs its own."""
    with _TRACING:
        traced = _traced_for_several(DECODERS[kind].identify)
    try:
        contents = [portable_bytes(path, kind) for path in paths]
        is_plain = not any(map(depth.is_deep, contents))
        return traced(tf.constant(contents)).numpy().tolist() if is_plain else None
    except CnnkitError, tf.errors.OpError, UnicodeDecodeError:
        return None


def identity_reader(kind: str) -> Callable[[Path], int]:
    identify = _reader(kind, DECODERS[kind].identify)

    def read(path: Path) -> int:
        if depth.is_deep(data := portable_bytes(path, kind)):
            return depth.identities(own_values(data)[None])[0]
        return identify(data)

    return read
