"""Pictures and sounds in files."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from cnnkit import batching, progress
from cnnkit.data import store
from cnnkit.data.examples import DIGEST_TYPE, Examples
from cnnkit.errors import CnnkitError, MissingPathError
from cnnkit.inputs import Input, depth, identity, sound_files
from cnnkit.inputs.convert import InMemory, is_deep, upright_size
from cnnkit.inputs.reading import (
    DECODERS,
    example_reader,
    file_reader,
    identities_of,
    identity_reader,
    kind_of_file,
    own_values,
    portable_bytes,
    whole_picture_reader,
)
from cnnkit.models.model import spec_of
from cnnkit.statistics import spread_rows

_THREADS = min(os.cpu_count() or 1, 16)
_BYTES_AT_ONCE = 1 << 19


def in_parallel[A, B](
    work: Callable[[A], B], items: Sequence[A], large: bool = False
) -> Iterator[B]:
    """Map in threads and in order. Few results wait in memory, and fewer if they are `large`."""
    ahead = 2 * _THREADS if large else 64
    with ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, len(items), ahead):
            yield from pool.map(work, items[start : start + ahead])


def named_errors[B](read: Callable[[Any], B], path: Path | InMemory) -> B:
    """Call a reader whose errors give a bare reason, and add the file's name to them."""
    # `Path.exists` raises for a long sentence.
    if isinstance(path, Path) and not os.path.exists(path):  # noqa: PTH110
        raise MissingPathError(f"{path} does not exist. Give the path of a file.")
    try:
        return read(path)
    except CnnkitError as error:
        raise CnnkitError(f"{path} cannot be read: {error}.") from error


def or_error[B](read: Callable[[Any], B], path: Path | InMemory) -> B | CnnkitError:
    """Do as `named_errors` does, but return the error, so that other files can go on."""
    try:
        return named_errors(read, path)
    except CnnkitError as error:
        # A bare copy, since a traceback would keep the file's bytes alive.
        return type(error)(str(error))


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """Return a picture as upright RGB uint8, with transparency on white.

    One of more than 8 bits is scaled by the range that its values have, such as 12 bits or 0..1.

    >>> PIL.Image.new("RGBA", (3, 2)).save("clear.png")
    >>> cnnkit.data.read_image("clear.png")[0, 0]
    array([255, 255, 255], dtype=uint8)
    """
    return named_errors(whole_picture_reader(None), Path(path).expanduser())


def read_input(path: str | os.PathLike[str], model: Any) -> np.ndarray:
    """Return a picture or a sound exactly as a model gets it, in training and when served.

    >>> PIL.Image.new("RGB", (300, 200)).save("photo.jpg")
    >>> cnnkit.data.read_input("photo.jpg", cnnkit.models.lenet5()).shape
    (32, 32, 1)
    """
    if (input_spec := spec_of(model).input).kind not in DECODERS:
        raise CnnkitError(f"{model.name!r} does not take one file for each example.")
    canvas = named_errors(file_reader(input_spec), Path(path).expanduser())
    return np.asarray(input_spec.to_input(canvas[None])[0])


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError, ValueError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


def file_size(path: Path | InMemory) -> int:
    return _stamp(path)[0] if isinstance(path, Path) else path.size


class ExampleFiles(Examples):
    """Files by their names relative to `root`. `part` tells apart several lists with one root."""

    def __init__(
        self, root: Path, names: Sequence[str], part: str = "", kind: str | None = None
    ) -> None:
        super().__init__(str(root.resolve() / part), names)
        self._root = root.resolve()
        self.kind = kind or Counter(map(kind_of_file, names)).most_common(1)[0][0]
        self._stamps = np.zeros((len(names), 2), "int64")
        self._findings: store.Findings | None = None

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
        read = partial(named_errors, whole_picture_reader(self.value_range))
        return in_parallel(read, paths, large=True)

    def contents(self, rows: np.ndarray) -> Iterator[bytes]:
        return (named_errors(portable_bytes, self._root / self._names[row]) for row in rows)

    def _own_range(self) -> depth.ValueRange | None:
        def deep_values(name: str) -> np.ndarray | None:
            try:
                return own_values(self._root / name) if is_deep(self._root / name) else None
            except CnnkitError:  # It is reported when it is decoded.
                return None

        some = (self._root / self._names[row] for row in spread_rows(len(self), 200))
        if self.kind != "image" or not any(map(is_deep, some)):
            return None
        pictures = in_parallel(deep_values, self._names, large=True)
        return depth.range_of(picture for picture in pictures if picture is not None)

    def sizes(self, rows: np.ndarray) -> list[tuple[int, int]]:
        paths = (self._root / self._names[row] for row in rows)
        sizes = (upright_size(path) for path in paths if path.is_file())
        return [size for size in sizes if size and min(size)]

    def rates_and_seconds(self, rows: np.ndarray) -> list[tuple[int, float]]:
        return [sound_files.rate_and_seconds(self._root / self._names[row]) for row in rows]

    @cached_property
    def identities(self) -> np.ndarray:
        return np.array(self._checked(None).identities, "int64")

    def unreadable(self, input_spec: Input | None) -> dict[int, str]:
        return self._checked(input_spec).failures

    def _checked(self, input_spec: Input | None) -> store.Findings:
        """Decode every file once. If `input_spec` will be needed, that decoding prepares it too."""
        if self._findings is None and input_spec is not None:
            self._findings = self.prepared(input_spec).findings
        elif self._findings is None:
            self._findings = store.fill(self._identified(), len(self.digests), lambda *_: None)
        return self._findings

    def _identified(self) -> Iterator[store.Prepared]:
        identify = identity_reader(self.kind)

        def several(rows: list[int]) -> list[store.Prepared]:
            paths = [self._root / self._names[row] for row in rows]
            if len(rows) > 1 and (found := identities_of(self.kind, paths)):
                return [(np.zeros(len(rows)), found)]
            return [self._one(lambda path: (np.zeros(0), identify(path)), row) for row in rows]

        sizes = self._stamps[:, 0].tolist()
        groups = batching.by_size(range(len(self)), sizes.__getitem__, 64, _BYTES_AT_ONCE)
        return chain.from_iterable(in_parallel(several, [*groups]))

    def _reader(self, input_spec: Input) -> Callable[[Path], tuple[np.ndarray, int]]:
        return example_reader(input_spec)

    def _prepare(self, input_spec: Input) -> Iterable[store.Prepared]:
        return in_parallel(partial(self._one, self._reader(input_spec)), range(len(self._names)))

    def _one(self, read: Callable[[Path], tuple[np.ndarray, int]], row: int) -> store.Prepared:
        path = self._root / self._names[row]
        try:
            canvas, found = read(path)
            if found == identity.UNKNOWN:
                found = self._identify(row)
            prepared: store.Prepared = canvas[None], found
        except CnnkitError as error:
            prepared = str(error)
        # The cache is named after the digests, so it must hold what was hashed.
        if _stamp(path) != tuple(self._stamps[row]):
            raise CnnkitError(f"{path} changed after the data was loaded. Load it again.")
        return prepared

    def _identify(self, row: int) -> int:
        if self._findings is not None:
            return self._findings.identities[row]
        return identity_reader(self.kind)(self._root / self._names[row])
