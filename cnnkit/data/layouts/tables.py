"""CSV and TSV tables of labelled things, as people and spreadsheets save them."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from cnnkit.data.examples import Examples
from cnnkit.data.layouts.found import Found, Hints, Part, class_name, split_called
from cnnkit.data.split import Skipped
from cnnkit.errors import CnnkitError
from cnnkit.tasks import Labels
from cnnkit.tasks.named_classes import commonest_spellings

SUFFIXES = (".csv", ".tsv")
DELIMITERS = "\t;,|"
FIRST_ROWS = 50
MOST_BYTES = 2 << 30
# Headings in order of preference, with everything but letters taken out.
PATH_HEADINGS = (
    "path", "filepath", "imagepath", "filename", "file", "imagefile", "imagename", "image", "img",
    "photo", "picture", "audio",
)  # fmt: skip
LABEL_HEADINGS = ("label", "labels", "classname", "class", "category", "target", "sentiment")
SPLIT_HEADINGS = ("split", "set", "subset")

Row = tuple[int, list[str]]
# The first row of data, and the columns of the thing, its label (or a flag for each) and its split.
Columns = tuple[int, int, int | tuple[int, ...], int | None]
_FLAGS = {"1": True, "1.0": True, "true": True, "yes": True}
_FLAGS |= dict.fromkeys(("0", "0.0", "false", "no", ""), False)

csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))


class NotAList(CnnkitError):
    """A table that does not list examples. Inside a folder, it is only clutter."""


class NoSuchColumn(NotAList):
    """The source has no column of a name that was asked for."""


@dataclass(frozen=True)
class Entry:
    value: str
    label: str | tuple[str, ...]
    split: str | None
    place: str = ""
    heading: str | None = None


def read_text(path: Path, encoding: str) -> str:
    if path.stat().st_size > MOST_BYTES:
        raise NotAList(f"{path} is over the limit of {MOST_BYTES >> 30} GiB for a text file.")
    advice = (
        f"the encoding is not {encoding.upper()}. Name it with `--encoding` (`encoding=` in "
        'Python), such as cp1252 or utf-16, or save the file as UTF-8 ("CSV UTF-8").'
    )
    try:
        text = path.read_bytes().decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise NotAList(f"{path}, line {line}: {advice}") from error
    except (LookupError, UnicodeError):
        raise CnnkitError(f"`--encoding` {encoding!r} is unknown. Try cp1252 or utf-16.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise NotAList(f"{path}, line {line} has a NUL, so it is damaged or {advice}")
    return text.removeprefix("\ufeff")


def lines_of(text: str) -> list[str]:
    """Split at line ends only. `str.splitlines` also splits at characters that sentences hold."""
    return re.split(r"\r\n|\r|\n", text)


def _unquoted(cell: str) -> str:
    whole = re.fullmatch(r'"((?:[^"]|"")*)"', cell.strip())
    return whole[1].replace('""', '"') if whole else cell


def rows_of(path: Path, text: str, delimiter: str, strict: bool = False) -> Iterator[Row]:
    """Yield each row that is not empty, with the number of its first line."""
    if delimiter == "\t":
        lines = [(n, line) for n, line in enumerate(lines_of(text), 1) if line.strip()]
        # Programs write tabs with no quoting, so a quote there may be part of a sentence.
        if len({line.count("\t") for _, line in lines}) == 1:
            yield from ((n, [_unquoted(c).strip() for c in line.split("\t")]) for n, line in lines)
            return
    source, line = io.StringIO(text, newline=""), 1
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise NotAList(
            f"{path}, line {line}: a cell starts with a quote that does not end it ({error}). "
            "Put the cell in quotes, and double those inside it."
        ) from error


def column(cells: Iterable[str], headings: Sequence[str]) -> int | None:
    words = [re.sub(r"[^a-z]", "", cell.lower()) for cell in cells]
    return next((words.index(heading) for heading in headings if heading in words), None)


def named_column(cells: Iterable[str], name: str | None, usual: Sequence[str]) -> int | None:
    """Find the column that the user has named, or else one with a usual heading."""
    if name is None:
        return column(cells, usual)
    headings = [" ".join(cell.split()).casefold() for cell in cells]
    wanted = " ".join(name.split()).casefold()
    return headings.index(wanted) if wanted in headings else None


def _flag_columns(rows: Sequence[Row], name: str | None) -> tuple[int, ...]:
    """Return the columns of 0s and 1s under the first row: all, or those named with commas."""
    headings = rows[0][1]
    named = [named_column(headings, part, ()) for part in name.split(",")] if name else None
    body = [cells for _, cells in rows[1:] if cells != headings]

    def has_flags(place: int) -> bool:
        values = {"".join(cells[place : place + 1]).lower() for cells in body}
        return bool(headings[place] and any(values)) and values <= _FLAGS.keys()

    places = tuple(filter(has_flags, range(len(headings))))
    if named is None:
        return places if len(places) > 1 else ()
    return tuple(place for place in places if place in named) if set(named) <= set(places) else ()


def headed_columns(rows: Sequence[Row], headings: Sequence[str], hints: Hints) -> Columns | None:
    for place, (_, cells) in enumerate(rows[:FIRST_ROWS]):
        value, split = named_column(cells, hints.input, headings), column(cells, SPLIT_HEADINGS)
        label: Any = named_column(cells, hints.label, LABEL_HEADINGS)
        others = set(range(len(cells))) - {label, split}
        if (
            value is None
            and label is not None
            and hints.columns.keys() == {"label"}
            and len(others) == 1
        ):
            (value,) = others
        if value is not None and label is None:
            label = _flag_columns(rows[place:], hints.label) or None
        if value is not None and label not in (None, value):
            return place + 1, value, label, split
    return None


def without_columns(path: Path, text: str, hints: Hints, usual: str) -> NotAList:
    """Return the error for a table whose columns were not found."""
    starts = (next(rows_of(path, text, delimiter), (0, []))[1] for delimiter in DELIMITERS)
    found = ", ".join(cell[:30] for cell in max(starts, key=len)[:20])
    if hints.columns:
        asked = " and ".join(f"`--{role} {name}`" for role, name in hints.columns.items())
        return NoSuchColumn(f"{path} has no columns to go with {asked}. Its first row is: {found}.")
    return NotAList(
        f"{path} needs columns headed {usual}. Its first row is: {found}. Name other columns with "
        "`--input` and `--label`."
    )


def entry(
    path: Path, line: int, value: str, label: Any, split: str | None, heading: str | None = None
) -> Entry:
    names = label if isinstance(label, tuple) else (label,)
    if re.search(r"[\x00-\x08\x0e-\x1f]", "".join(names)):
        raise CnnkitError(f"{path}, line {line}: the label {label!r} has a control character.")
    if split is not None and split_called(split) is None:
        raise CnnkitError(
            f"{path}, line {line}: the split is {split!r}. Write train, validation or test."
        )
    names = tuple(class_name(" ".join(name.split())) for name in names)
    label = names if isinstance(label, tuple) else names[0]
    return Entry(value, label, split and split_called(split), f"{path.name}:{line}", heading)


def wrong_width(path: Path, line: int, width: int, delimiter: str) -> CnnkitError:
    return CnnkitError(
        f"{path}, line {line}: the row does not have {width} cells. Put quotes on both sides of "
        f"any cell that holds {delimiter!r}."
    )


def entries_in(
    path: Path,
    rows: Sequence[Row],
    columns: Columns,
    delimiter: str,
    skipped: list[Skipped],
    noun: str,
    hints: Hints,
) -> list[Entry]:
    first, value_column, label_column, split_column = columns
    headings = rows[first - 1][1] if first else []
    label_columns = label_column if isinstance(label_column, tuple) else (label_column,)
    width = max(len(headings), value_column + 1, max(label_columns) + 1)
    heading = "".join(headings[label_columns[0] :][:1])
    read = []
    for line, cells in rows[first:]:
        if cells == headings:  # Lists that were joined repeat their headings.
            continue
        cells += [""] * (width - len(cells))
        if any(cells[width:]) or "\n" in cells[label_columns[0]]:
            raise wrong_width(path, line, width, delimiter)
        label: Any = cells[label_columns[0]]
        if isinstance(label_column, tuple):
            if wrong := [cells[i] for i in label_column if cells[i].lower() not in _FLAGS]:
                raise CnnkitError(f"{path}, line {line}: {wrong[0]!r} is in a column of 0s and 1s.")
            label = tuple(headings[i] for i in label_column if _FLAGS[cells[i].lower()])
        read.append(
            (
                line,
                cells[value_column],
                label,
                None if split_column is None else cells[split_column],
            )
        )
    # Where an example may have several labels, an empty cell says that it has none.
    labels = [label for _, _, label, _ in read]
    may_be_empty = hints.task == Labels.kind or (
        hints.task is None and Labels.suits(labels, np.zeros(0))
    )
    listed = []
    for line, value, label, split in read:
        if value and (label or may_be_empty):
            listed.append(entry(path, line, value, label, split, heading))
        else:
            name = value if value and noun == "path" else path.name
            skipped.append(Skipped(name, f"line {line} has no {'label' if value else noun}"))
    if not listed:
        raise NotAList(f"{path} has no row with both a {noun} and a label.")
    return listed


def joined(folder: Path, tables: dict[Path, list[Entry]]) -> list[Entry]:
    """Return a folder's one table, or those named after splits as one."""
    if len(tables) == 1:
        return next(iter(tables.values()))
    splits = {file: split_in_name(file) for file in tables}
    if None in splits.values():
        names = ", ".join(file.name for file in tables)
        raise CnnkitError(f"{folder} has several lists ({names}). Give the path of one.")
    return [replace(e, split=splits[file]) for file, rows in tables.items() for e in rows]


def split_in_name(file: Path) -> str | None:
    return next(filter(None, map(split_called, re.split(r"[_\-. ]", file.name))), None)


def as_found(
    listed: list[Entry], examples: Callable[[str, list[Entry]], Examples], skipped: list[Skipped]
) -> Found | None:
    spelling: Any = commonest_spellings([x.label for x in listed if isinstance(x.label, str)])
    by_split = defaultdict(list)
    for item in listed:
        by_split[item.split or "all"].append(item)
    parts = {
        split: Part(examples(split, rows), [spelling.get(x.label, x.label) for x in rows])
        for split, rows in by_split.items()
    }
    if not parts:
        return None
    heading = listed[0].heading
    return Found(
        parts, skipped=skipped, task="classes" if heading is None else None, heading=heading
    )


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
    for delimiter in (*DELIMITERS, " "):
        start = islice(rows_of(path, text, delimiter), FIRST_ROWS)
        filled = [sum(map(bool, cells)) >= columns for _, cells in start]
        if filled and 2 * sum(filled) >= len(filled):
            rows = list(rows_of(path, text, delimiter, strict=True))[filled.index(True) :]
            width = max(place for place, cell in enumerate(rows[0][1], 1) if cell)
            for line, cells in rows:
                if len(cells) < columns or any(cells[width:]):
                    raise CnnkitError(f"{path}, line {line}: the row does not have {width} cells.")
            return [(line, cells[:columns]) for line, cells in rows]
    raise CnnkitError(f"{path} is not a table of {columns} columns.")
