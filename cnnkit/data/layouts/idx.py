"""The idx files of MNIST and its relatives, plain or gzipped."""

import gzip
import math
import re
import struct
import zlib
from pathlib import Path

import numpy as np

from cnnkit.data import listing, names
from cnnkit.data.layouts import memory
from cnnkit.data.layouts.found import Found
from cnnkit.data.layouts.source import Source
from cnnkit.errors import CnnkitError
from cnnkit.files import opened

MOST_BYTES = 8 << 30
_NAME = re.compile(r"(?:.*[-_])?([a-z0-9]+)[-_](images|labels)[-_.]idx\d[-_]ubyte(?:\.gz)?", re.I)
_UNSIGNED_BYTES = b"\0\0\x08"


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


def is_transposed(name: str) -> bool:
    """EMNIST is stored with its rows and columns swapped, in every format."""
    return "emnist" in name.lower()


def upright(pixels: np.ndarray, name: str) -> np.ndarray:
    return pixels.swapaxes(1, 2) if is_transposed(name) and pixels.ndim > 2 else pixels


def read(source: Source) -> Found | None:
    pairs: dict[str, dict[str, Path]] = {}
    files = [
        (file, match)
        for file in source.listing.of(listing.OTHER, listing.TEXT)
        if (match := _NAME.fullmatch(file.rpartition("/")[2]))
    ]
    # Reversed, so that an unpacked file is taken over its archive.
    for file, match in reversed(files):
        path = source.root / file
        split = names.TEST if match[1].lower() == "t10k" else names.split_in(match[1]) or "all"
        pair = pairs.setdefault(split, {})
        other = pair.get(match[2].lower(), path)
        if other.name[: match.end(1)] != path.name[: match.end(1)]:
            raise CnnkitError(
                f"{source.path} has both {path.name} and {other.name}. Keep one set in it."
            )
        pair[match[2].lower()] = path
    parts = {}
    for split, pair in pairs.items():
        if len(pair) == 1:
            ((kind, path),) = pair.items()
            missing = "labels" if kind == "images" else "images"
            advice = "Give their folder." if source.is_one_file else "Put the two together."
            raise CnnkitError(f"{path} has no file of {missing} with it. {advice}")
        name, labels = pair["images"].name, read_array(pair["labels"])
        parts[split] = memory.part(name, upright(read_array(pair["images"]), name), labels)
    return Found(parts, "idx files", {file for file, _ in files}) if parts else None
