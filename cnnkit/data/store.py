"""Prepared examples, kept in memory when they fit and in a file when they do not."""

import hashlib
import json
import math
import os
import shutil
import threading
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import platformdirs
from filelock import FileLock

from cnnkit import files, progress
from cnnkit.errors import CnnkitError
from cnnkit.inputs import Input, identity
from cnnkit.optional import tf

# Raise this with any change to what a file decodes to, so that old caches are not read.
CACHE_VERSION = 3
_ALIGNMENT = 64

# A batch of canvases with their identities, or the reason why the next example cannot be read.
type Prepared = tuple[np.ndarray, Any] | str


@dataclass
class Findings:
    """What decoding showed, by row: why an example cannot be read, or else its identity."""

    failures: dict[int, str] = field(default_factory=dict)
    identities: list[int] = field(default_factory=list)


def _row_bytes(input_spec: Input) -> int:
    return math.prod(input_spec.canvas) * np.dtype(input_spec.canvas_dtype).itemsize


class Store(Protocol):
    """Canvases by row number."""

    findings: Findings

    def gather(self, rows: tf.Tensor) -> tf.Tensor: ...


def _as_tensor(array: np.ndarray) -> tf.Tensor:
    """Copy an aligned array once. `tf.constant` copies twice."""
    if array.dtype == object or not array.flags.writeable or array.ctypes.data % _ALIGNMENT:
        return tf.constant(array)
    # Left shared, it could be freed by a thread of TensorFlow's, which must not wait for Python.
    return tf.raw_ops.DeepCopy(x=tf.experimental.dlpack.from_dlpack(array.__dlpack__()))


class MemoryStore:
    def __init__(
        self,
        pixels: np.ndarray,
        findings: Findings,
        finish: Callable[[tf.Tensor], tf.Tensor] = tf.identity,
    ) -> None:
        with tf.device("CPU"):
            self._pixels = _as_tensor(pixels)
        self._finish = finish
        self.findings = findings

    def gather(self, rows: tf.Tensor) -> tf.Tensor:
        return self._finish(tf.gather(self._pixels, rows))


class FileStore:
    """Rows are read, not mapped, so the process stays small however large the file is."""

    def __init__(self, path: Path, input_spec: Input, count: int) -> None:
        self._file = path.open("rb")
        weakref.finalize(self, self._file.close)
        self._shape, self._dtype = input_spec.canvas, input_spec.canvas_dtype
        self._lock = threading.Lock()
        self._file.seek(count * _row_bytes(input_spec))
        failures, identities = json.loads(self._file.read())
        self.findings = Findings({int(row): why for row, why in failures.items()}, identities)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        canvases = np.empty((len(rows), *self._shape), self._dtype)
        with self._lock:
            for row, canvas in zip(rows.tolist(), canvases, strict=True):
                self._file.seek(row * canvas.nbytes)
                self._file.readinto(canvas.data)
        return canvases

    def gather(self, rows: tf.Tensor) -> tf.Tensor:
        canvases = tf.numpy_function(self._read, [rows], tf.as_dtype(self._dtype), stateful=False)
        return tf.ensure_shape(canvases, (None, *self._shape))


def memory_limit() -> int:
    """Return the bytes that one source's prepared pictures may take in memory."""
    megabytes = os.environ.get("CNNKIT_MEMORY_MB", "2048")
    if not megabytes.isdecimal():
        raise CnnkitError(f"CNNKIT_MEMORY_MB must be a whole number; got {megabytes!r}.")
    return int(megabytes) << 20


def fill(
    prepared: Iterable[Prepared], count: int, write: Callable[[int, np.ndarray], None]
) -> Findings:
    found = Findings()
    with progress.bars() as bars:
        task = bars.add_task("Decoding", total=count)
        for item in prepared:
            row = len(found.identities)
            if isinstance(item, str):
                found.failures[row] = item
                found.identities.append(identity.UNKNOWN)
            else:
                canvases, identities = item
                write(row, canvases)
                found.identities += np.broadcast_to(identities, len(canvases)).tolist()
            bars.update(task, completed=len(found.identities))
    return found


def cache_folder() -> Path:
    folder = Path(os.environ.get("CNNKIT_CACHE") or platformdirs.user_cache_dir("cnnkit"))
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return folder


def _short_hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def build(
    origin: str, digests: np.ndarray, input_spec: Input, prepare: Callable[[], Iterable[Prepared]]
) -> Store:
    """Run `prepare` and keep what it yields, unless the cache has these very contents."""
    count, row_bytes = len(digests), _row_bytes(input_spec)
    if count * row_bytes <= memory_limit():
        memory = np.zeros(count * row_bytes + _ALIGNMENT, "uint8")
        memory = memory[-memory.ctypes.data % _ALIGNMENT :][: count * row_bytes]
        pixels = memory.view(input_spec.canvas_dtype).reshape(count, *input_spec.canvas)

        def keep(row: int, batch: np.ndarray) -> None:
            pixels[row : row + len(batch)] = batch

        return MemoryStore(pixels, fill(prepare(), count, keep))

    folder = cache_folder()
    slot = _short_hash(origin, input_spec)
    contents = _short_hash(CACHE_VERSION, hashlib.sha256(digests.tobytes()).digest())
    path = folder / f"{slot}-{contents}.pixels"
    with FileLock(folder / f"{slot}.lock"):
        if not path.exists():
            # What this source held before it changed, and what a killed process left.
            for outdated in folder.glob(f"*{slot}-*"):
                outdated.unlink()
            if shutil.disk_usage(folder).free < count * row_bytes:
                raise CnnkitError(
                    f"The prepared examples need {count * row_bytes / 1e9:.1f} GB, more than is "
                    f"free in {folder}. Set CNNKIT_CACHE to a folder on a larger disk."
                )
            with files.replacing(path) as partial, partial.open("wb") as file:

                def write(row: int, batch: np.ndarray) -> None:
                    file.seek(row * row_bytes)
                    file.write(batch.tobytes())

                findings = fill(prepare(), count, write)
                file.seek(count * row_bytes)
                file.write(json.dumps([findings.failures, findings.identities]).encode())
        return FileStore(path, input_spec, count)
