"""Tables of paths and labels."""

import os
from pathlib import Path

from cnnkit.data.example_files import ExampleFiles
from cnnkit.data.layouts import tables
from cnnkit.data.layouts.folders import entries
from cnnkit.data.layouts.found import Found, Hints, class_name
from cnnkit.data.layouts.tables import Columns, Entry, NotAList, Row
from cnnkit.data.split import Skipped


def _file_name(cell: str) -> str:
    return os.path.normpath(cell.replace("\\", "/"))


def _guessed_columns(root: Path, rows: list[Row]) -> Columns | None:
    """With no headings that we know, there must be two columns, one of which names files."""
    for place, (_, cells) in enumerate(rows[: tables.FIRST_ROWS]):
        filled = [column for column, cell in enumerate(cells) if cell]
        files = [c for c in filled if os.path.isfile(root / _file_name(cells[c]))]  # noqa: PTH113
        if len(filled) == 2 and len(files) == 1:
            (path,), (label,) = files, set(filled) - set(files)
            # Rows above that name missing files are data too, and will be reported.
            while place and "." in "".join(rows[place - 1][1][path : path + 1])[-5:-1]:
                place -= 1
            return place, path, label, None
    return None


def _read_list(
    path: Path, encoding: str, hints: Hints, skipped: list[Skipped], guess: bool
) -> list[Entry]:
    text = tables.read_text(path, encoding)
    for delimiter in tables.DELIMITERS:
        rows = list(tables.rows_of(path, text, delimiter))
        columns = tables.headed_columns(rows, tables.PATH_HEADINGS, hints)
        if columns is None and guess and not hints.columns:
            columns = _guessed_columns(path.parent, rows)
        if columns:
            return tables.entries_in(path, rows, columns, delimiter, skipped, "path", hints)
    usual = "`path` and `label`, with paths relative to its folder"
    raise tables.without_columns(path, text, hints, usual)


def _lists_in(folder: Path, encoding: str, hints: Hints, skipped: list[Skipped]) -> list[Entry]:
    subfolders = {class_name(entry.name) for entry in entries(folder) if entry.is_dir()}
    lists, refusals = {}, []
    for file in entries(folder):
        if file.suffix.lower() in tables.SUFFIXES and file.is_file():
            try:
                # Beside what may be class folders, only headings make a table a list of labels.
                lists[file] = _read_list(file, encoding, hints, skipped, guess=len(subfolders) < 2)
            except NotAList as error:
                refusals.append(error)
    if refusals and not lists and (len(subfolders) < 2 or hints.columns):
        raise refusals[0]
    listed = [entry for rows in lists.values() for entry in rows]
    if not hints.columns and all(entry.label in subfolders and not entry.split for entry in listed):
        return []  # The lists say no more than the class folders do, and may say less.
    return tables.joined(folder, lists)


def read(path: Path, encoding: str, hints: Hints) -> Found | None:
    skipped: list[Skipped] = []
    if path.is_dir():
        root, listed = path, _lists_in(path, encoding, hints, skipped)
    elif path.suffix.lower() in (*tables.SUFFIXES, ".txt"):
        root, listed = path.parent, _read_list(path, encoding, hints, skipped, guess=True)
    else:
        return None

    def files(split: str, rows: list[Entry]) -> ExampleFiles:
        return ExampleFiles(root, [_file_name(row.value) for row in rows], f"{path.name}:{split}")

    return tables.as_found(listed, files, skipped)
