"""Word vectors in the text formats of word2vec and GloVe."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from cnnkit.errors import CnnkitError, MissingPathError

# These files put the commonest words first. This many are kept though training never meets them.
EXTRA_WORDS = 30_000
_FORM = "Each line must be a word and then its numbers, as word2vec and GloVe write text files."


def _dimensions(fields: list[str]) -> int:
    numbers = [bool(re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", field, re.I)) for field in fields[1:]]
    return len(numbers) if all(numbers) else 0


def read(path: str | Path, wanted: Collection[str]) -> dict[str, np.ndarray]:
    """Return the vectors of the wanted words and of the commonest others, by lower-case word."""
    path, wanted = Path(path).expanduser(), set(wanted)
    if not path.is_file():
        raise MissingPathError(f"{path} does not exist. Give a word2vec or GloVe text file.")
    vectors: dict[str, np.ndarray] = {}
    size, extras, number = 0, 0, 0
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for line in lines:
                number += 1
                fields = line.strip(" \t\n").replace("\t", " ").split(" ", 1)
                if not line.strip() or (not size and re.fullmatch(r"\s*\d+\s+\d+\s*", line)):
                    continue
                word, size = fields[0].lower(), size or _dimensions(line.split())
                if not size:
                    raise ValueError
                extra = word not in wanted and word not in vectors
                if (extra and (extras == EXTRA_WORDS or not word.isalpha())) or (
                    word in vectors and word != fields[0]
                ):
                    continue
                values = fields[-1].split()
                if len(values) > size and not _dimensions(["", values[-size - 1]]):
                    continue  # GloVe has a few entries of several words.
                vectors[word] = np.array(values, "float32").reshape(size)
                if not np.isfinite(vectors[word]).all():
                    raise ValueError
                extras += extra
    except UnicodeDecodeError:
        raise CnnkitError(f"{path} is not UTF-8 text. {_FORM}") from None
    except ValueError:
        raise CnnkitError(f"{path}, line {number} cannot be read. {_FORM}") from None
    if not vectors:
        raise CnnkitError(f"{path} has no word vectors. {_FORM}")
    return vectors
