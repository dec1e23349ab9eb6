"""The USPS zip-code digits as text: on each line, a label and 256 values from -1 to 1."""

import gzip
import re
import zlib
from pathlib import Path

import numpy as np

from cnnkit.data.layouts import arrays
from cnnkit.data.layouts.found import Found, Part, split_called
from cnnkit.data.layouts.idx import opened
from cnnkit.errors import CnnkitError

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
    return arrays.part(path.name, pixels.reshape(-1, 16, 16), rows[:, 0])


def read(path: Path) -> Found | None:
    # Reversed, so that an unpacked file is taken over its archive.
    candidates = sorted(path.iterdir(), reverse=True) if path.is_dir() else [path]
    matches = ((_NAME.fullmatch(file.name), file) for file in candidates if file.is_file())
    files = {str(split_called(match[1])): file for match, file in matches if match}
    return Found({split: _part(file) for split, file in files.items()}) if files else None
