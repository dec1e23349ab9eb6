"""NumPy's files: one `.npz`, or a folder of `.npy` and `.npz` files."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from cnnkit.data import listing, names
from cnnkit.data.layouts import memory
from cnnkit.data.layouts.found import Doubt, Found
from cnnkit.data.layouts.source import Source
from cnnkit.errors import CnnkitError

_IMAGE_WORDS = {"x", "images", "image", "imgs", "data"}
_LABEL_WORDS = {"y", "labels", "label", "target", "targets"}


def _arrays(path: Path) -> dict[str, np.ndarray]:
    """Return a file's arrays by name. A lone one has its file's name."""
    try:
        stored = np.load(path, allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return {path.stem: stored}
        with stored:
            arrays = dict(stored)
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise Doubt(f"{path} is not a whole {path.suffix} file of plain arrays.", 1) from error
    return {path.stem: arrays["arr_0"]} if arrays.keys() == {"arr_0"} else arrays


def read(source: Source) -> Found | None:
    others = source.listing.of(listing.OTHER, listing.TEXT)
    files = [file for file in others if names.suffix_of(file) in (".npz", ".npy")]
    # Many such files are the examples themselves, or features beside them.
    if not 0 < len(files) <= 12:
        return None
    pixels: dict[str, np.ndarray] = {}
    labels: dict[str, np.ndarray] = {}
    keys = []
    for file in files:
        for key, array in _arrays(source.root / file).items():
            words = set(names.words(key))
            split = names.split_in(key) or source.split_of_list(file) or "all"
            is_labels = words & _LABEL_WORDS or key == "arr_1"
            if is_labels or words & _IMAGE_WORDS or key == "arr_0":
                if split in (own := labels if is_labels else pixels):
                    raise Doubt(f"{source.path} has several arrays such as {key}. Keep one.", 1)
                own[split] = array
            keys.append(key)
    if "all" in pixels and len(pixels) > 1 and names.TRAIN not in pixels and "all" in labels:
        pixels[names.TRAIN], labels[names.TRAIN] = pixels.pop("all"), labels.pop("all")
    unlabelled = pixels.keys() - labels.keys()
    if not labels or labels.keys() - pixels.keys() or unlabelled & {"all", names.TRAIN}:
        raise Doubt(
            f"{source.path} holds {names.some(keys, 12) or 'nothing'}. It needs x and y, or "
            "x_train and y_train, and may add x_val, y_val, x_test and y_test.",
            1,
        )
    try:
        parts = {s: memory.part(f"{source.path.name}:{s}", pixels[s], labels[s]) for s in labels}
    except CnnkitError as error:
        raise Doubt(str(error), 1) from error
    found = Found(names.with_evaluation_placed(parts), "NumPy arrays", set(files), task=None)
    found.notes = [f"The {split} array has no labels, and is set aside." for split in unlabelled]
    return found
