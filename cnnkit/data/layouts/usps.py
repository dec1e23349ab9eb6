"""The USPS zip-code digits as text: on each line, a label and 256 values from -1 to 1."""

import gzip
import re
import zlib
from pathlib import Path

import numpy as np

from cnnkit.data import listing, names
from cnnkit.data.layouts import memory
from cnnkit.data.layouts.found import Found, Part
from cnnkit.data.layouts.source import Source
from cnnkit.errors import CnnkitError
from cnnkit.files import opened

MOST_CHARACTERS = 256 << 20
_NAME = re.compile(r"(?:zip|usps)[._-](train|test)(?:\.txt)?(?:\.gz)?", re.I)


def _example(path: Path, number: int, line: str) -> np.ndarray:
    try:
        values = np.array(line.split(), "float32")
    except ValueError as error:
        raise CnnkitError(f"{path}, line {number}: {error}.") from None
    if len(values) != 257 or not (np.abs(values[1:]) <= 1).all() or values[0] not in range(1000):
        raise CnnkitError(
            f"{path}, line {number}: there must be a whole-number label and 256 values from -1 to "
            "1, with spaces between them."
        )
    return values


def _part(path: Path) -> Part:
    try:
        with opened(path) as file:
            text = file.read(MOST_CHARACTERS + 1).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise CnnkitError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CnnkitError(f"{path} is damaged or cut short. Download it again.") from error
    if not text.strip() or len(text) > MOST_CHARACTERS:
        raise CnnkitError(f"{path} is empty, or over the limit of {MOST_CHARACTERS >> 20} MB.")
    lines = enumerate(text.splitlines(), 1)
    rows = np.array([_example(path, number, line) for number, line in lines if line.strip()])
    pixels = np.rint((rows[:, 1:] + 1) * 127.5).astype("uint8")
    return memory.part(path.name, pixels.reshape(-1, 16, 16), rows[:, 0])


def read(source: Source) -> Found | None:
    candidates = source.listing.of(listing.OTHER, listing.TEXT)
    files = [file for file in candidates if _NAME.fullmatch(file.rpartition("/")[2])]
    # Reversed, so that an unpacked file is taken over its archive.
    by_split = {str(names.split_in(file.rpartition("/")[2])): file for file in reversed(files)}
    parts = {split: _part(source.root / file) for split, file in by_split.items()}
    return Found(parts, "USPS files", set(files)) if parts else None
