"""Word vectors as word2vec, GloVe and fastText publish them: text or binary, plain or gzipped."""

import gzip
import re
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from io import BufferedIOBase
from itertools import chain
from pathlib import Path

import numpy as np

from cnnkit import files
from cnnkit.errors import CnnkitError, MissingPathError

# These files put the commonest words first. This many are kept though training never meets them.
EXTRA_WORDS = 30_000
MOST_DIMENSIONS = 10_000
_LONGEST_LINE = 1 << 20
_FORM = "It must have words, each followed by its numbers, as word2vec and GloVe write them."
_NUMBER = re.compile(rb"[-+]?[\d.]+(e[-+]?\d+)?", re.I)

# A word, and a way to read its numbers. Most words are not wanted, so that is put off.
type _Entries = Iterator[tuple[bytes, Callable[[], np.ndarray | None]]]


def _numbers(line: bytes, size: int) -> np.ndarray | None:
    fields = line.split()
    if len(fields) > size + 1 and not _NUMBER.fullmatch(fields[-size - 1]):
        return None  # A few entries have several words, and no sentence is cut so.
    return np.array(fields[1:], "float32").reshape(size)


def _text_entries(lines: Iterator[bytes], size: int) -> _Entries:
    for line in lines:
        if fields := line.split(None, 1):
            if not size:
                ends = [bool(_NUMBER.fullmatch(field)) for field in line.split()[:0:-1]]
                size = [*ends, False].index(False)
            if not size:
                raise ValueError
            yield fields[0], partial(_numbers, line, size)
        else:
            yield b"", lambda: None


def _binary_entries(file: BufferedIOBase, data: bytes, size: int) -> _Entries:
    start = 0
    while True:
        space = data.find(b" ", start)
        if space < 0 or len(data) < space + 1 + 4 * size:
            more = file.read(_LONGEST_LINE)
            if not more and not data[start:].strip():
                return
            if not more or len(data) - start > _LONGEST_LINE:
                raise ValueError
            data, start = data[start:] + more, 0
            continue
        word, start = data[start:space].lstrip(b"\n"), space + 1 + 4 * size
        yield word, partial(np.frombuffer, data[space + 1 : start], "<f4")


def _entries(file: BufferedIOBase) -> tuple[str, int, _Entries]:
    """Return what an entry is called in messages, the number of the first, and the entries."""
    lines = iter(partial(file.readline, _LONGEST_LINE), b"")
    first = next(lines, b"").removeprefix(b"\xef\xbb\xbf")
    if not (header := re.fullmatch(rb"\s*\d+\s+(\d{1,9})\s*", first)):
        return "line", 1, _text_entries(chain([first], lines), 0)
    if not 0 < (size := int(header[1])) <= MOST_DIMENSIONS:
        raise ValueError
    second = next(lines, b"")
    fields = second.split()
    if not fields or (len(fields) > size and all(map(_NUMBER.fullmatch, fields[-size:]))):
        return "line", 2, _text_entries(chain([second], lines), size)
    return "word", 1, _binary_entries(file, second, size)


def read(path: str | Path, wanted: Collection[str]) -> dict[str, np.ndarray]:
    """Return the vectors of the wanted words and of the commonest others, by lower-case word."""
    path, wanted = Path(path).expanduser(), set(wanted)
    if not path.is_file():
        raise MissingPathError(f"{path} does not exist. Give a word2vec or GloVe file.")
    vectors: dict[str, np.ndarray] = {}
    extras, unit, number = 0, "line", 1
    try:
        with files.opened(path) as file:
            unit, number, entries = _entries(file)
            for encoded, numbers in entries:
                # The tool that wrote some files cut long words in the middle of a character.
                written = encoded.decode(errors="replace")
                word = written.lower()
                extra = word not in wanted and word not in vectors
                is_spare = extra and (extras == EXTRA_WORDS or not word.isalpha())
                is_repeat = word in vectors and word != written
                if not (is_spare or is_repeat) and (vector := numbers()) is not None:
                    if not np.isfinite(vector).all():
                        raise ValueError
                    vectors[word], extras = vector, extras + extra
                number += 1
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CnnkitError(f"{path} is damaged or cut short. Download it again.") from error
    except ValueError:
        raise CnnkitError(f"{path}, {unit} {number} cannot be read. {_FORM}") from None
    if not vectors:
        raise CnnkitError(f"{path} has no word vectors. {_FORM}")
    return vectors
