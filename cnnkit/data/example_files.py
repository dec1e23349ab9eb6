"""Pictures and sounds in files."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import soundfile

from cnnkit import progress
from cnnkit.data import store
from cnnkit.data.examples import DIGEST_TYPE, Examples
from cnnkit.errors import CnnkitError, MissingPathError
from cnnkit.inputs.kinds import FileInput, file_reader, kind_of_file, to_input
from cnnkit.models.model import spec_of
from cnnkit.spec import AudioInput, ImageInput, Input

A = TypeVar("A")
B = TypeVar("B")

_THREADS = min(os.cpu_count() or 1, 16)
# Decoding to a thumbnail is the cheapest way to learn whether the whole of a file is sound.
_PROBES: dict[str, Input] = {"image": ImageInput((8, 8, 1), (8, 8)), "audio": AudioInput(64, 8000)}


def in_parallel(work: Callable[[A], B], items: Sequence[A], ahead: int = 64) -> Iterator[B]:
    """Map in threads and in order, with a bound on the results that wait in memory."""
    with ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, len(items), ahead):
            yield from pool.map(work, items[start : start + ahead])


def named_errors(read: Callable[[Path], B], path: Path) -> B:
    """Call a reader whose errors give a bare reason, and add the file's name to them."""
    if not path.exists():
        raise MissingPathError(f"{path} does not exist. Give the path of a file.")
    try:
        return read(path)
    except CnnkitError as error:
        raise CnnkitError(f"{path} cannot be read: {error}.") from error


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """Return a picture as upright RGB uint8, with transparency on white.

    >>> PIL.Image.new("RGBA", (3, 2)).save("clear.png")
    >>> cnnkit.data.read_image("clear.png")[0, 0]
    array([255, 255, 255], dtype=uint8)
    """
    return named_errors(file_reader(None), Path(path).expanduser())


def read_input(path: str | os.PathLike[str], model: Any) -> np.ndarray:
    """Return a picture or a sound exactly as a model gets it, in training and when served.

    >>> PIL.Image.new("RGB", (300, 200)).save("photo.jpg")
    >>> cnnkit.data.read_input("photo.jpg", cnnkit.models.lenet5()).shape
    (32, 32, 1)
    """
    if not isinstance(taken := spec_of(model).input, FileInput):
        raise CnnkitError(f"{model.name!r} does not take one file for each example.")
    canvas = named_errors(file_reader(taken), Path(path).expanduser())
    return np.asarray(to_input(canvas[None], taken)[0])


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return 0, 0
    return status.st_size, status.st_mtime_ns


class ExampleFiles(Examples):
    """Files by their names relative to `root`. `part` tells apart several lists with one root."""

    def __init__(self, root: Path, names: Sequence[str], part: str = "") -> None:
        super().__init__(str(root.resolve() / part))
        self._root = root.resolve()
        self._names = names
        self.kind = Counter(map(kind_of_file, names)).most_common(1)[0][0]
        self._stamps = np.zeros((len(names), 2), "int64")

    def name(self, row: int) -> str:
        return self._names[row]

    @cached_property
    def digests(self) -> np.ndarray:
        def hash_file(row: int) -> bytes:
            path = self._root / self._names[row]
            self._stamps[row] = _stamp(path)
            try:
                if not path.is_file():  # Opening a pipe would wait for ever.
                    return b""
                with path.open("rb") as file:
                    return hashlib.file_digest(file, "sha256").digest()[:16]
            except OSError:
                return b""

        rows = range(len(self._names))
        with progress.bars() as bars:
            hashes = bars.track(in_parallel(hash_file, rows), len(rows), description="Reading")
            return np.array(list(hashes), DIGEST_TYPE)

    def originals(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        if self.kind != "image":
            return super().originals(rows)
        paths = [self._root / self._names[row] for row in rows]
        return in_parallel(read_image, paths, ahead=2 * _THREADS)

    def rates_and_seconds(self, rows: np.ndarray) -> list[tuple[int, float]]:
        def measure(row: int) -> tuple[int, float]:
            with (self._root / self._names[row]).open("rb") as file:
                header = soundfile.info(file)
            return header.samplerate, header.duration

        return list(map(measure, rows))

    def unreadable(self, taken: Input | None) -> dict[int, str]:
        return self.prepared(taken or _PROBES[self.kind]).failures

    def _reader(self, taken: FileInput) -> Callable[[Path], np.ndarray]:
        return file_reader(taken)

    def _prepare(self, taken: FileInput) -> Iterable[store.Prepared]:
        read = self._reader(taken)

        def prepare(row: int) -> store.Prepared:
            path = self._root / self._names[row]
            try:
                prepared: store.Prepared = read(path)[None]
            except CnnkitError as error:
                prepared = str(error)
            # The cache is named after the digests, so it must hold what was hashed.
            if _stamp(path) != tuple(self._stamps[row]):
                raise CnnkitError(f"{path} changed after the data was loaded. Load it again.")
            return prepared

        return in_parallel(prepare, range(len(self._names)))
