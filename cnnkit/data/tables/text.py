"""A file's text, and the rows of cells in it."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from cnnkit.errors import CnnkitError

DELIMITERS = "\t;,|"
FIRST_ROWS = 50
MOST_BYTES = 2 << 30

_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")

# The number of a row's first line, and its cells.
type Row = tuple[int, list[str]]

csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))


class Unreadable(CnnkitError):
    """A file that cannot be read as text, or as a table."""


def read_text(path: Path, encoding: str) -> str:
    advice = (
        f"the encoding is not {encoding.upper()}. Name it with `--encoding` (`encoding=` in "
        'Python), such as cp1252 or utf-16, or save the file as UTF-8 ("CSV UTF-8").'
    )
    if path.exists() and not path.is_file():  # Opening a pipe would wait for ever.
        raise Unreadable(f"{path} is not a file.")
    try:
        if path.stat().st_size > MOST_BYTES:
            raise Unreadable(f"{path} is over the limit of {MOST_BYTES >> 30} GiB for a text file.")
        text = path.read_bytes().decode(encoding)
    except OSError as error:
        raise Unreadable(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable(f"{path}, line {line}: {advice}") from error
    except LookupError, UnicodeError:
        raise CnnkitError(f"`--encoding` {encoding!r} is unknown. Try cp1252 or utf-16.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Unreadable(f"{path}, line {line} has a NUL, so it is damaged or {advice}")
    return text.removeprefix("\ufeff")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank. `str.splitlines` would also split inside sentences."""
    for number, line in enumerate(_LINE.finditer(text), 1):
        if line[1].strip():
            yield number, line[1]


def _unquoted(cell: str) -> str:
    whole = cell.startswith('"') and re.fullmatch(r'"((?:[^"]|"")*)"', cell)
    return whole[1].replace('""', '"').strip() if whole else cell


def _csv_rows(text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    source, line = (match[0] for match in _LINE.finditer(text)), 1
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(line) from error


def _tab_rows(text: str) -> list[Row] | None:
    """Programs write tabs with no quoting, so a quote there may be part of a sentence."""
    lines = list(numbered_lines(text))
    if len({line.count("\t") for _, line in lines if not line.startswith("#")}) != 1:
        return None
    return [(n, [_unquoted(cell.strip()) for cell in line.split("\t")]) for n, line in lines]


def rows_of(path: Path, text: str, delimiter: str) -> list[Row]:
    """Return the rows that are not empty."""
    if delimiter == "\t" and (rows := _tab_rows(text)):
        return rows
    try:
        return list(_csv_rows(text, delimiter, strict=True))
    except csv.Error as error:
        # A stray quote is harmless, unless it swallows the rows after it.
        rows = list(_csv_rows(text, delimiter, strict=False))
        if len(rows) == sum(1 for _, line in numbered_lines(text) if line.strip(delimiter)):
            return rows
        raise Unreadable(
            f"{path}, line {error}: a cell starts with a quote that does not end it. Put the cell "
            "in quotes, and double those inside it."
        ) from error


def first_rows(text: str, delimiter: str, count: int = 4 * FIRST_ROWS) -> list[Row]:
    """Return a table's start as this delimiter would divide it, whatever its faults."""
    start = text[: 1 << 22]
    rows = _tab_rows(start[: start.rfind("\n") + 1 or None]) if delimiter == "\t" else None
    return list(islice(rows or _csv_rows(start, delimiter, strict=False), count))


def read_table(path: str | Path, encoding: str = "utf-8", columns: int = 2) -> list[Row]:
    """Return a table's rows, each as its line number and its first `columns` cells.

    The delimiter is a tab, a semicolon, a comma, a bar or spaces. Titles above the table and empty
    rows are left out.

    >>> _ = Path("plays.csv").write_text("Plays\\n\\nann;blue;3\\n")
    >>> cnnkit.data.read_table("plays.csv", columns=3)
    [(3, ['ann', 'blue', '3'])]
    """
    path = Path(path).expanduser()
    text = read_text(path, encoding)
    if {len(line.split()) for _, line in numbered_lines(text)} == {columns}:
        text = text.replace("\t", " ")  # Some files mix tabs and spaces.
    for delimiter in (*DELIMITERS, " "):
        filled = [sum(map(bool, cells)) >= columns for _, cells in first_rows(text, delimiter)]
        if filled and 2 * sum(filled) >= len(filled):
            rows = rows_of(path, text, delimiter)[filled.index(True) :]
            width = max(place for place, cell in enumerate(rows[0][1], 1) if cell)
            for line, cells in rows:
                if len(cells) < columns or any(cells[width:]):
                    raise CnnkitError(f"{path}, line {line}: the row does not have {width} cells.")
            return [(line, cells[:columns]) for line, cells in rows]
    raise CnnkitError(f"{path} is not a table of {columns} columns.")
