"""Pictures in `images/` and masks of the same names in `masks/`, with or without splits."""

from pathlib import Path

import numpy as np

from cnnkit.augment.base import UNLABELLED
from cnnkit.data.example_files import ExampleFiles, in_parallel
from cnnkit.data.layouts.folders import entries, files_under
from cnnkit.data.layouts.found import Found, Part, class_name, split_called
from cnnkit.data.layouts.tables import read_text
from cnnkit.data.mask_files import MaskFiles, read_mask
from cnnkit.data.split import Skipped
from cnnkit.errors import CnnkitError
from cnnkit.inputs.convert import upright_size

_PICTURE_FOLDERS = ("images", "imgs", "img", "jpegimages")
_MASK_FOLDERS = ("masks", "mask", "labels", "annotations", "segmentationclass")
NAMES_FILE = "classes.txt"


def _folders(tree: Path) -> tuple[Path, Path] | None:
    by_name = {entry.name.lower(): entry for entry in entries(tree) if entry.is_dir()}
    pictures, masks = (
        next((by_name[name] for name in names if name in by_name), None)
        for names in (_PICTURE_FOLDERS, _MASK_FOLDERS)
    )
    return (pictures, masks) if pictures and masks else None


def _by_stem(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in files_under(folder):
        stem = path.relative_to(folder).with_suffix("").as_posix().removesuffix("_mask")
        if found.setdefault(stem, path) != path:
            raise CnnkitError(f"{found[stem]} and {path} have one name. Keep one of them.")
    return found


def _values_in(pair: tuple[Path, Path]) -> np.ndarray | str:
    try:
        mask = read_mask(pair[1])
    except CnnkitError as error:
        return str(error)
    height, width = upright_size(pair[0]) or mask.shape
    if abs(width / height / (mask.shape[1] / mask.shape[0]) - 1) > 0.05:
        return "its proportions are not those of its picture, when that is upright"
    return np.bincount(mask.ravel(), minlength=256) > 0


def _pairs(
    root: Path, folders: tuple[Path, Path], skipped: list[Skipped]
) -> list[tuple[str, str, np.ndarray]]:
    pictures, masks = map(_by_stem, folders)
    relative = {
        path: path.relative_to(root).as_posix() for path in (*pictures.values(), *masks.values())
    }
    for these, those, reason in ((pictures, masks, "no mask"), (masks, pictures, "no picture")):
        skipped += [
            Skipped(relative[p], f"it has {reason}") for s, p in these.items() if s not in those
        ]
    stems, pairs = [stem for stem in pictures if stem in masks], []
    for stem, values in zip(
        stems, in_parallel(_values_in, [(pictures[s], masks[s]) for s in stems]), strict=True
    ):
        if isinstance(values, str):
            skipped.append(Skipped(relative[masks[stem]], values))
        else:
            pairs.append((relative[pictures[stem]], relative[masks[stem]], values))
    return pairs


def _classes(root: Path, values: list[int], encoding: str) -> tuple[list[str], list[int]]:
    """Return the classes' names, and the value that stands for each."""
    black_and_white = set(values) <= {0, UNLABELLED}
    if split_called(root.resolve().name) and not (root / NAMES_FILE).is_file():
        root = root.resolve().parent  # One split of a set, given alone.
    if not (root / NAMES_FILE).is_file():
        values = [0, UNLABELLED] if black_and_white else [v for v in values if v != UNLABELLED]
        return list(map(str, values)), values
    lines = read_text(root / NAMES_FILE, encoding).splitlines()
    names = [class_name(line.strip()) for line in lines if line.strip()]
    if not 2 <= len(set(names)) == len(names) <= UNLABELLED:
        raise CnnkitError(
            f"{root / NAMES_FILE} must have 2 to {UNLABELLED} different names, one on each line."
        )
    return names, [0, UNLABELLED] if black_and_white and len(names) == 2 else [*range(len(names))]


def read(root: Path, encoding: str = "utf-8") -> Found | None:
    if not root.is_dir():
        return None
    subfolders = {split_called(entry.name): entry for entry in entries(root) if entry.is_dir()}
    trees = {
        split: found for split, tree in subfolders.items() if split and (found := _folders(tree))
    }
    if not trees and (both := _folders(root)):
        trees = {"all": both}
    if not trees:
        return None
    skipped: list[Skipped] = []
    listed = {split: pairs for split in trees if (pairs := _pairs(root, trees[split], skipped))}
    if not listed:
        if not any(next(files_under(masks), None) for _, masks in trees.values()):
            return None  # Its `labels` are notes, not masks.
        raise CnnkitError(
            f"{root} has no picture with a mask. {skipped[-1].path}: {skipped[-1].reason}."
        )
    present = {split: np.array([pair[2] for pair in pairs]) for split, pairs in listed.items()}
    seen = np.flatnonzero(np.concatenate(list(present.values())).any(0))
    names, values = _classes(root, seen.tolist(), encoding)
    table = np.full(256, UNLABELLED, "uint8")
    table[values] = range(len(values))
    parts = {}
    for split, pairs in listed.items():
        pictures, masks, _ = zip(*pairs, strict=True)
        parts[split] = Part(
            ExampleFiles(root, pictures, split),
            MaskFiles(root, masks, split, table, present[split][:, values]),
        )
    return Found(parts, names, skipped, "mask")
