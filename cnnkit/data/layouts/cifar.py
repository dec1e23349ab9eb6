"""The binary version of CIFAR-10 and CIFAR-100."""

from pathlib import Path

import numpy as np
from natsort import natsorted

from cnnkit.data.images import ArrayImages
from cnnkit.data.layouts.found import Found, Part
from cnnkit.errors import CnnkitError

_PIXELS = 3 * 32 * 32
# Training files, test file, class names, label bytes (the last is the one used), classes.
_VERSIONS = (
    ("data_batch_*.bin", "test_batch.bin", "batches.meta.txt", 1, 10),
    ("train.bin", "test.bin", "fine_label_names.txt", 2, 100),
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


def read(path: Path) -> Found | None:
    for train, test, names_file, label_bytes, count in _VERSIONS:
        batches = {"train": natsorted(path.glob(train)), "test": list(path.glob(test))}
        if not any(batches.values()):
            continue
        names, parts = _class_names(path / names_file, count), {}
        for split, files in batches.items():
            if files:
                records = np.concatenate([_records(f, label_bytes, len(names)) for f in files])
                pixels = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
                parts[split] = Part(ArrayImages(split, pixels), [names[i] for i in records[:, 0]])
        return Found(parts, names)
    return None
