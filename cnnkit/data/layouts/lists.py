"""CSV and TSV lists of paths and labels, as people and spreadsheets save them."""

import csv
import io
import os
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from cnnkit.data.image_files import FileImages
from cnnkit.data.layouts.folders import entries
from cnnkit.data.layouts.found import Found, Part, class_name, split_called
from cnnkit.data.split import Skipped
from cnnkit.errors import CnnkitError

_SUFFIXES = (".csv", ".tsv")
# Headings in order of preference, with everything but letters taken out.
_PATH_HEADINGS = (
    "path", "filepath", "imagepath", "filename", "file", "imagefile", "imagename", "image", "img",
    "photo", "picture",
)  # fmt: skip
_LABEL_HEADINGS = ("label", "labels", "classname", "class", "category", "target")
_SPLIT_HEADINGS = ("split", "set", "subset")
_FIRST_ROWS = 50

Row = tuple[int, list[str]]


class NotAList(CnnkitError):
    """A table that does not list pictures. Inside a folder, it is only clutter."""


@dataclass(frozen=True)
class Entry:
    name: str
    label: str
    split: str | None


def _rows(path: Path, text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise NotAList(f"{path}, line {reader.line_num}: {error}.") from error
    return [(line, cells) for line, cells in rows if any(cells)]


def _column(cells: list[str], headings: tuple[str, ...]) -> int | None:
    words = [re.sub(r"[^a-z]", "", cell.lower()) for cell in cells]
    return next((words.index(heading) for heading in headings if heading in words), None)


def _file_name(cell: str) -> str:
    return os.path.normpath(cell.replace("\\", "/"))


def _columns(root: Path, rows: list[Row], guess: bool) -> tuple[int, int, int, int | None] | None:
    """Return the first row of data, and the columns of the path, the label and the split."""
    for place, (_, cells) in enumerate(rows[:_FIRST_ROWS]):
        path, label = _column(cells, _PATH_HEADINGS), _column(cells, _LABEL_HEADINGS)
        if path is not None and label is not None:
            return place + 1, path, label, _column(cells, _SPLIT_HEADINGS)
    # With no headings that we know, there must be two columns, one of which names files.
    for place, (_, cells) in enumerate(rows[:_FIRST_ROWS] if guess else []):
        filled = [column for column, cell in enumerate(cells) if cell]
        files = [c for c in filled if os.path.isfile(root / _file_name(cells[c]))]  # noqa: PTH113
        if len(filled) == 2 and len(files) == 1:
            (path,), (label,) = files, set(filled) - set(files)
            # Rows above that name missing files are data too, and will be reported.
            while place and "." in "".join(rows[place - 1][1][path : path + 1])[-5:-1]:
                place -= 1
            return place, path, label, None
    return None


def _read_list(path: Path, skipped: list[Skipped], guess: bool = True) -> list[Entry]:
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise NotAList(
            f'{path}, line {line}: the encoding is not UTF-8. Save the file as "CSV UTF-8".'
        ) from error
    for delimiter in "\t;,|":
        rows = _rows(path, text, delimiter)
        if columns := _columns(path.parent, rows, guess):
            break
    else:
        raise NotAList(
            f"{path} needs columns headed `path` and `label`, with paths relative to its folder."
        )
    first, path_column, label_column, split_column = columns
    headings = rows[first - 1][1] if first else []
    width = max(len(headings), path_column + 1, label_column + 1)
    listed = []
    for line, cells in rows[first:]:
        if cells == headings:  # Lists that were joined repeat their headings.
            continue
        if any(cells[width:]) or any("\n" in cell for cell in cells[label_column:][:1]):
            raise CnnkitError(
                f"{path}, line {line}: the row does not have {width} cells. Put quotes on both "
                f"sides of any cell that holds {delimiter!r}."
            )
        cells += [""] * (width - len(cells))
        name, label = cells[path_column], cells[label_column]
        split = None if split_column is None else split_called(cells[split_column])
        if not (name and label):
            missing = "label" if name else "path"
            skipped.append(Skipped(name or path.name, f"line {line} has no {missing}"))
        elif re.search(r"[\x00-\x08\x0e-\x1f]", label):
            raise CnnkitError(f"{path}, line {line}: the label {label!r} has a control character.")
        elif split_column is not None and split is None:
            raise CnnkitError(
                f"{path}, line {line}: the split is {cells[split_column]!r}. "
                "Write train, validation or test."
            )
        else:
            listed.append(Entry(_file_name(name), class_name(" ".join(label.split())), split))
    if not listed:
        raise NotAList(f"{path} has no row with both a path and a label.")
    return listed


def _commonest_spellings(labels: list[str]) -> dict[str, str]:
    """Take "Dog." and "dog" for one class. Single letters keep their case, which is their class."""
    keys = {
        label: unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if len(label) > 1
        else label
        for label in set(labels)
    }
    commonest: dict[str, str] = {}
    for label, _ in Counter(labels).most_common():
        commonest.setdefault(keys[label], label)
    return {label: commonest[key] for label, key in keys.items()}


def _lists_in(folder: Path, skipped: list[Skipped]) -> list[Entry]:
    subfolders = {class_name(entry.name) for entry in entries(folder) if entry.is_dir()}
    lists, refusals = {}, []
    for file in entries(folder):
        if file.suffix.lower() in _SUFFIXES and file.is_file():
            try:
                # Beside what may be class folders, only headings make a table a list of labels.
                lists[file] = _read_list(file, skipped, guess=len(subfolders) < 2)
            except NotAList as error:
                refusals.append(error)
    if refusals and not lists and len(subfolders) < 2:
        raise refusals[0]
    listed = [entry for rows in lists.values() for entry in rows]
    if all(entry.label in subfolders and not entry.split for entry in listed):
        return []  # The lists say no more than the class folders do, and may say less.
    if len(lists) == 1:
        return listed
    splits = {file: split_called(re.split(r"[_\-. ]", file.name)[0]) for file in lists}
    if None in splits.values():
        names = ", ".join(file.name for file in lists)
        raise CnnkitError(f"{folder} has several lists ({names}). Give the path of one.")
    return [Entry(e.name, e.label, splits[file]) for file, rows in lists.items() for e in rows]


def read(path: Path) -> Found | None:
    skipped: list[Skipped] = []
    if path.is_dir():
        root, listed = path, _lists_in(path, skipped)
    elif path.suffix.lower() in (*_SUFFIXES, ".txt"):
        root, listed = path.parent, _read_list(path, skipped)
    else:
        return None
    spelling = _commonest_spellings([entry.label for entry in listed])
    by_split = defaultdict(list)
    for entry in listed:
        by_split[entry.split or "all"].append(entry)
    parts = {
        split: Part(
            FileImages(root, [entry.name for entry in rows], f"{path.name}:{split}"),
            [spelling[entry.label] for entry in rows],
        )
        for split, rows in by_split.items()
    }
    return Found(parts, skipped=skipped) if parts else None
