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
    labels = np.asarray(labels)
    given = labels.shape
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all():
        labels = labels.argmax(1)
    if labels.shape != (len(images),):
        raise CnnkitError(
            f"{origin} has {len(images)} examples, so it needs as many labels; got shape {given}."
        )
    if labels.dtype.kind == "f":
        if not (np.isfinite(labels) & (labels == labels.round())).all():
            raise CnnkitError(f"The labels of {origin} must be whole numbers or names.")
        labels = labels.astype("int64")
    if labels.dtype.kind == "S":
        labels = np.char.decode(labels, errors="backslashreplace")
    return Part(images, [str(label) for label in labels.tolist()])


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
    return Found({str(name): part(str(name), *pair) for name, pair in pairs.items()})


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
    return Found({s: part(f"{path.name}:{s}", pixels[s], labels[s]) for s in pixels})
