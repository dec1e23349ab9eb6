"""A folder for each class, with or without train, validation and test trees above them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from natsort import natsorted

from cnnkit.data.example_files import ExampleFiles
from cnnkit.data.layouts.found import Found, Part, class_name, split_called
from cnnkit.data.split import Skipped
from cnnkit.errors import CnnkitError, MissingPathError
from cnnkit.inputs.convert import is_picture
from cnnkit.inputs.reading import kind_of_file

_SYSTEM_NAMES = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "icon\r"}
# A file of these kinds that is no picture was never meant to be one, so it is not reported.
_NOTE_SUFFIXES = {
    "", ".txt", ".md", ".markdown", ".rst", ".csv", ".tsv", ".json", ".xml", ".yaml", ".yml",
    ".ini", ".db", ".log", ".html", ".xmp", ".aae", ".py", ".ipynb", ".readme",
}  # fmt: skip


def entries(folder: Path) -> list[Path]:
    """List a folder in natural order, without what operating systems and editors leave in it."""
    names = (entry.name for entry in folder.iterdir())
    wanted = (n for n in names if not n.startswith(".") and n.lower() not in _SYSTEM_NAMES)
    return [folder / name for name in natsorted(sorted(wanted))]


def _is_candidate(path: Path) -> bool:
    if path.is_file():
        return path.suffix.lower() not in _NOTE_SUFFIXES or is_picture(path)
    return not path.exists()  # A broken link, which will be reported.


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield the files that may be pictures or sounds, following links but not in circles."""
    if (real := folder.resolve()) in above:
        return
    for entry in entries(folder):
        if entry.is_dir():
            yield from files_under(entry, above | {real})
        elif _is_candidate(entry):
            yield entry


def _trees(root: Path, skipped: list[Skipped]) -> dict[str, Path]:
    folders = [entry for entry in entries(root) if entry.is_dir()]
    named = [folder for folder in folders if split_called(folder.name)]
    has_classes = any(entry.is_dir() for folder in named for entry in entries(folder))
    # Beside "car" and "plane", a lone "train" is a class.
    if len(named) < min(2, len(folders)) or not (has_classes or len(named) == len(folders)):
        return {"all": root}
    trees: dict[str, Path] = {}
    for folder in folders:
        split = split_called(folder.name)
        if split is None:
            skipped.append(Skipped(folder.name, "not a train, validation or test folder"))
        elif trees.setdefault(split, folder) != folder:
            raise CnnkitError(f"{trees[split]} and {folder} are both {split} folders. Keep one.")
    return trees


def read(root: Path) -> Found | None:
    if not root.is_dir():
        return None
    skipped: list[Skipped] = []
    parts = {}
    for split, tree in _trees(root, skipped).items():
        names, labels = [], []
        for entry in entries(tree):
            relative = entry.relative_to(root).as_posix()
            if not entry.is_dir():
                if entry.is_file() and (kind_of_file(entry) == "audio" or is_picture(entry)):
                    skipped.append(Skipped(relative, "not inside a class folder"))
                continue
            above = frozenset({root.resolve(), tree.resolve()})
            files = [file.relative_to(root).as_posix() for file in files_under(entry, above)]
            if not files:
                skipped.append(Skipped(relative, "the folder has no pictures or sounds"))
            names += files
            labels += [class_name(entry.name)] * len(files)
        if names:
            parts[split] = Part(ExampleFiles(root, names, split), labels)
    return Found(parts, skipped=skipped) if parts else None


def read_unlabelled(root: Path) -> Found | None:
    """Take every file under a folder, whatever its subfolders are called."""
    files = files_under(root) if root.is_dir() else ()
    names = [file.relative_to(root).as_posix() for file in files]
    if not names:
        return None
    return Found(
        {"all": Part(ExampleFiles(root, names, "unlabelled"), [""] * len(names))}, task="vector"
    )


def files_in(inputs: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Return the files given, with each folder's pictures and sounds in natural order.

    >>> Path("10.png").touch(), Path("9.png").touch()
    (None, None)
    >>> [path.name for path in cnnkit.data.files_in(["."])]
    ['9.png', '10.png']
    """
    paths = []
    for given in inputs:
        path = Path(given).expanduser()
        if not os.path.exists(path):  # noqa: PTH110 - `Path.exists` raises for a long sentence.
            raise MissingPathError(f"{given} does not exist. Give files, or folders of them.")
        found = list(files_under(path)) if path.is_dir() else [path]
        if not found:
            raise CnnkitError(f"{given} has no pictures or sounds in it.")
        paths += found
    return paths
