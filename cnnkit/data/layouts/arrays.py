"""Arrays in memory, and `.npz` files."""

import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cnnkit.data.images import ArrayImages
from cnnkit.data.layouts.found import Found, Part, split_called
from cnnkit.data.texts import Texts
from cnnkit.errors import CnnkitError

_IMAGE_WORDS = {"x", "images", "image", "data"}
_LABEL_WORDS = {"y", "labels", "label", "target", "targets"}


def part(origin: str, pixels: Any, labels: Any) -> Part:
    is_text = isinstance(next(iter(pixels), None) if np.iterable(pixels) else None, str)
    images = Texts(origin, list(map(str, pixels))) if is_text else ArrayImages(origin, pixels)
    cells = _cells(origin, labels)
    if len(cells) != len(images):
        raise CnnkitError(
            f"{origin} has {len(images)} examples, so it needs as many labels; got {len(cells)}."
        )
    return Part(images, cells)


def _cells(origin: str, labels: Any) -> list[Any]:
    """Return a name, a tuple of names or a number for each example."""
    if isinstance(labels, list | tuple) and all(isinstance(x, list | tuple | set) for x in labels):
        items = [item for names in labels for item in names]
        if len(set(map(len, labels))) > 1 or any(isinstance(item, str) for item in items):
            return [tuple(sorted(map(str, names))) for names in labels]
    labels = np.asarray(labels)
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.ndim == 2 and np.isin(labels, (0, 1)).all():
        return [tuple(map(str, np.flatnonzero(flags))) for flags in labels]
    if labels.ndim != 1:
        raise CnnkitError(
            f"The labels of {origin} must be one for each example, or a row of 0s and 1s; "
            f"got shape {labels.shape}."
        )
    if labels.dtype.kind == "f":
        if not (np.isfinite(labels) & (labels == labels.round())).all():
            return labels.tolist()
        labels = labels.astype("int64")
    if labels.dtype.kind == "S":
        labels = np.char.decode(labels, errors="backslashreplace")
    return [str(label) for label in labels.tolist()]


def from_memory(source: Any) -> Found:
    """Read (images, labels), a (train, test) pair of those, or a dict of them by split."""
    if isinstance(source, Mapping):
        pairs = {split_called(str(name)): pair for name, pair in source.items()}
    elif len(source) == 2 and all(isinstance(pair, tuple) and len(pair) == 2 for pair in source):
        pairs = {"train": source[0], "test": source[1]}
    else:
        pairs = {"all": source}
    if not pairs or None in pairs or any(len(pair) != 2 for pair in pairs.values()):
        raise CnnkitError(
            "`source` must be (images, labels), a (train, test) pair of those, or a dict of them "
            "under 'train', 'validation' and 'test'."
        )
    return Found({str(name): part(str(name), *pair) for name, pair in pairs.items()}, task=None)


def read(path: Path) -> Found | None:
    if path.suffix.lower() != ".npz" or path.is_dir():
        return None
    try:
        with np.load(path) as archive:
            stored = dict(archive)
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise CnnkitError(f"{path} is not a whole .npz file of plain arrays.") from error
    pixels, labels = {}, {}
    for key, array in stored.items():
        words = set(re.split(r"[_\- ]", key.lower()))
        split = next(filter(None, map(split_called, words)), "all")
        if words & _LABEL_WORDS or key == "arr_1":
            labels[split] = array
        elif words & _IMAGE_WORDS or key == "arr_0":
            pixels[split] = array
    if not pixels or pixels.keys() != labels.keys():
        raise CnnkitError(
            f"{path} holds {', '.join(stored) or 'nothing'}. It needs x and y, or x_train and "
            "y_train, and may add x_val, y_val, x_test and y_test."
        )
    if "all" in pixels and len(pixels) > 1 and "train" not in pixels:
        pixels["train"], labels["train"] = pixels.pop("all"), labels.pop("all")
    return Found({s: part(f"{path.name}:{s}", pixels[s], labels[s]) for s in pixels}, task=None)
