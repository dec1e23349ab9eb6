"""The binary version of CIFAR-10 and CIFAR-100."""

import re
from pathlib import Path

import numpy as np

from cnnkit.data import listing
from cnnkit.data.images import ArrayImages
from cnnkit.data.layouts.found import Doubt, Found, Part
from cnnkit.data.layouts.source import Source
from cnnkit.data.names import folder_of
from cnnkit.errors import CnnkitError

_PIXELS = 3 * 32 * 32
# Training files, test file, class names, label bytes (the last is the one used), classes.
_VERSIONS = (
    (r"data_batch_\d+\.bin", r"test_batch\.bin", "batches.meta.txt", 1, 10),
    (r"train\.bin", r"test\.bin", "fine_label_names.txt", 2, 100),
)


def _class_names(path: Path, count: int) -> list[str]:
    if not path.exists():
        return [str(label) for label in range(count)]
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise CnnkitError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    names = [line.strip() for line in lines if line.strip()]
    if len(set(names)) != len(names) or len(names) > count:
        raise CnnkitError(f"{path} must name each of the {count} classes once, one on a line.")
    return names


def _records(path: Path, label_bytes: int, classes: int) -> np.ndarray:
    data, size = np.fromfile(path, "uint8"), label_bytes + _PIXELS
    if not data.size or data.size % size:
        raise CnnkitError(f"{path} is cut short: a CIFAR batch is whole records of {size} bytes.")
    records = data.reshape(-1, size)[:, label_bytes - 1 :]
    if (highest := records[:, 0].max()) >= classes:
        raise CnnkitError(f"{path} has the label {highest}, but there are {classes} classes.")
    return records


def _refuse_pickles(source: Source, files: list[str]) -> None:
    own = {file.rpartition("/")[2] for file in files}
    if own & {"data_batch_1", "test_batch"} or own >= {"train", "test", "meta"}:
        classes = 100 if "meta" in own else 10
        raise Doubt(
            f"{source.path} has the Python version of CIFAR-{classes}. Its files are pickles, "
            f"which could run code. Fetch the binary version, cifar-{classes}-binary.tar.gz.",
            len(files),
        )


def read(source: Source) -> Found | None:
    files = source.listing.of(listing.OTHER, listing.TEXT)
    for train, test, names_file, label_bytes, count in _VERSIONS:
        batches = {
            split: [file for file in files if re.fullmatch(f"(.*/)?{pattern}", file)]
            for split, pattern in (("train", train), ("test", test))
        }
        if not (used := {*batches["train"], *batches["test"]}):
            continue
        if len(folders := {folder_of(file) for file in used}) > 1:
            raise CnnkitError(f"{source.path} has several folders of CIFAR files. Give one.")
        names_file = f"{folders.pop()}/{names_file}".lstrip("/")
        names, parts = _class_names(source.root / names_file, count), {}
        for split, own in batches.items():
            if own:
                paths = (source.root / file for file in own)
                records = np.concatenate([_records(p, label_bytes, len(names)) for p in paths])
                pixels = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
                parts[split] = Part(ArrayImages(split, pixels), [names[i] for i in records[:, 0]])
        return Found(parts, f"CIFAR-{count}'s binary files", {*used, names_file}, names)
    _refuse_pickles(source, files)
    return None
