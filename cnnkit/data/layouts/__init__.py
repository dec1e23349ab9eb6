"""The ways in which labelled examples are laid out, one in each file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from cnnkit.data.layouts import arrays, cifar, folders, idx, lists, masks, sentences, tfds, usps
from cnnkit.data.layouts.found import Found, Hints
from cnnkit.data.layouts.tables import NoSuchColumn
from cnnkit.errors import CnnkitError, MissingPathError

DIGITS = Path(__file__).parents[1] / "digits"

_CHOICES = (
    "Give `digits`, `tfds:NAME`, a folder with a subfolder for each class, a CSV or TSV list of "
    "paths or sentences and their labels, a folder of `images` and `masks`, a folder of idx, CIFAR "
    "or USPS files, or a .npz file."
)


def _readers(encoding: str, labelled: bool, hints: Hints) -> list[Callable[[Path], Found | None]]:
    """Each returns None for a path that is not in its layout. The first to answer is taken."""
    in_tables: list[Callable[[Path], Found | None]] = [
        lambda path: (
            sentences.read(path, encoding, hints) if sentences.suits(path, hints) else None
        ),
        partial(lists.read, encoding=encoding, hints=hints),
    ]
    if hints.columns:
        return in_tables
    return [
        idx.read,
        cifar.read,
        usps.read,
        arrays.read,
        partial(masks.read, encoding=encoding),
        *([] if labelled else [folders.read_unlabelled]),
        *in_tables,
        folders.read,
    ]


def find(source: Any, kind: str | None, encoding: str, labelled: bool, hints: Hints) -> Found:
    found = _find(source, kind, encoding, labelled, hints)
    if hints.columns and (found is None or found.heading is None):
        called = source if isinstance(source, str | Path) else "The data"
        raise NoSuchColumn(
            f"{called} has no table, so it has no column for `--input` or `--label`."
        )
    if found is None:
        raise CnnkitError(f"{source} holds no labelled examples that cnnkit recognises. {_CHOICES}")
    return found


def _find(
    source: Any, kind: str | None, encoding: str, labelled: bool, hints: Hints
) -> Found | None:
    if isinstance(source, tuple | list | dict):
        return arrays.from_memory(source)
    if not isinstance(source, str | Path):
        raise CnnkitError(
            f"`source` must be a path, or (examples, labels); got {type(source).__name__}."
        )
    if isinstance(source, str) and source.startswith("tfds:"):
        return tfds.read(source.removeprefix("tfds:"))
    path = DIGITS if source == "digits" else Path(source).expanduser()
    if not path.exists():
        raise MissingPathError(f"{source} does not exist. {_CHOICES}")
    if kind == "text" and not sentences.has_media(path):
        return sentences.read(path, encoding, hints)
    return next(filter(None, (read(path) for read in _readers(encoding, labelled, hints))), None)
