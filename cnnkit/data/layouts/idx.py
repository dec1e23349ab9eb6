"""The idx files of MNIST and its relatives, plain or gzipped."""

import gzip
import io
import math
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from cnnkit.data.layouts import arrays
from cnnkit.data.layouts.found import Found, split_called
from cnnkit.errors import CnnkitError

MOST_BYTES = 8 << 30
_NAME = re.compile(r"(?:.*[-_])?([a-z0-9]+)[-_](images|labels)[-_.]idx\d[-_]ubyte(?:\.gz)?", re.I)
_UNSIGNED_BYTES = b"\0\0\x08"


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedIOBase]:
    """Open a file, gzipped or not. Browsers unpack a download and may keep its name."""
    with path.open("rb") as raw:
        yield gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw


def read_array(path: Path) -> np.ndarray:
    with opened(path) as file:
        try:
            kind, rank = struct.unpack("3sB", file.read(4))
            if kind != _UNSIGNED_BYTES or not 1 <= rank <= 4:
                raise CnnkitError(f"{path} is not an idx file of unsigned bytes.")
            shape = struct.unpack(f">{rank}I", file.read(4 * rank))
            if not 0 < math.prod(shape) <= MOST_BYTES:
                raise CnnkitError(
                    f"{path} declares shape {shape}, which is empty or over the limit of "
                    f"{MOST_BYTES >> 30} GiB."
                )
            # Read in pieces, so that a false header cannot claim memory that the file lacks.
            data = bytearray()
            while len(data) <= math.prod(shape) and (piece := file.read(1 << 24)):
                data += piece
        except (struct.error, EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise CnnkitError(f"{path} is damaged or cut short. Download it again.") from error
    if len(data) != math.prod(shape):
        raise CnnkitError(f"{path} does not hold the {shape} values that it declares.")
    return np.frombuffer(data, "uint8").reshape(shape)


def read(path: Path) -> Found | None:
    if not path.is_dir():
        return None
    pairs: dict[str, dict[str, Path]] = {}
    # Reversed, so that an unpacked file is taken over its archive.
    for file in sorted(path.iterdir(), reverse=True):
        match = _NAME.fullmatch(file.name)
        if not match or not file.is_file() or file.name.startswith("."):
            continue
        split = "test" if match[1].lower() == "t10k" else split_called(match[1]) or "all"
        pair = pairs.setdefault(split, {})
        other = pair.get(match[2].lower(), file)
        if other.name[: match.end(1)] != file.name[: match.end(1)]:
            raise CnnkitError(f"{path} has both {file.name} and {other.name}. Keep one set in it.")
        pair[match[2].lower()] = file
    parts = {}
    for split, pair in pairs.items():
        if len(pair) == 1:
            ((kind, file),) = pair.items()
            missing = "labels" if kind == "images" else "images"
            raise CnnkitError(f"{file} has no file of {missing} beside it.")
        pixels, labels = read_array(pair["images"]), read_array(pair["labels"])
        parts[split] = arrays.part(pair["images"].name, pixels, labels)
    return Found(parts) if parts else None
