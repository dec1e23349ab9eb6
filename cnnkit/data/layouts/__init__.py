"""The ways in which labelled pictures are laid out, one in each file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from cnnkit.data.layouts import arrays, cifar, folders, idx, lists, tfds, usps
from cnnkit.data.layouts.found import Found
from cnnkit.errors import CnnkitError, MissingPathError

DIGITS = Path(__file__).parents[1] / "digits"

# Each returns None for a path that is not in its layout. The first to answer is taken.
_READERS: tuple[Callable[[Path], Found | None], ...] = (
    idx.read,
    cifar.read,
    usps.read,
    arrays.read,
    lists.read,
    folders.read,
)
_CHOICES = (
    "Give `digits`, `tfds:NAME`, a folder with a subfolder for each class, a CSV or TSV list of "
    "paths and labels, a folder of idx, CIFAR or USPS files, or a .npz file."
)


def find(source: Any) -> Found:
    if isinstance(source, tuple | list | dict):
        return arrays.from_memory(source)
    if not isinstance(source, str | Path):
        raise CnnkitError(
            f"`source` must be a path, or (images, labels); got {type(source).__name__}."
        )
    if isinstance(source, str) and source.startswith("tfds:"):
        return tfds.read(source.removeprefix("tfds:"))
    path = DIGITS if source == "digits" else Path(source).expanduser()
    if not path.exists():
        raise MissingPathError(f"{source} does not exist. {_CHOICES}")
    for read in _READERS:
        if found := read(path):
            return found
    raise CnnkitError(f"{source} holds no labelled pictures that cnnkit recognises. {_CHOICES}")
