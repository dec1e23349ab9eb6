"""Texts to be answered, which need no labels: a table, JSON Lines, lines, or a folder of files."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from cnnkit.data.layouts import sentences, tables
from cnnkit.data.layouts.folders import entries
from cnnkit.errors import CnnkitError, MissingPathError

TABLE_SUFFIXES = (*tables.SUFFIXES, *sentences.JSON_SUFFIXES)
# No file has this between its cells, so with it each row is one cell.
_NO_DELIMITER = "\x1f"

# What stands for a text in the answers, and the text or the reason why there is none.
Named = tuple[str, str | CnnkitError]


def _cell(path: Path, line: int, value: object) -> Named:
    if value is None or isinstance(value, list | dict) or not str(value).strip():
        return f"{path}:{line}", CnnkitError(f"{path}, line {line} has no text.")
    return str(value).strip(), str(value).strip()


def _records(path: Path, text: str) -> Iterator[Named]:
    for line, record in sentences.records(path, text):
        if isinstance(record, dict):
            place = tables.column(record, sentences.TEXT_HEADINGS)
            record = None if place is None else [*record.values()][place]
        yield _cell(path, line, record)


def _text_column(path: Path, text: str) -> tuple[str, int, int, int]:
    """Return a table's delimiter, its first row of texts, their column and its count of columns."""
    starts = {
        delimiter: list(islice(tables.rows_of(path, text, delimiter), 10_000))
        for delimiter in tables.DELIMITERS
    }
    for place in range(tables.FIRST_ROWS):
        headings = {d: rows[place][1] for d, rows in starts.items() if place < len(rows)}
        for delimiter, cells in sorted(headings.items(), key=lambda item: -len(item[1])):
            if (column := tables.column(cells, sentences.TEXT_HEADINGS)) is not None:
                return delimiter if cells[1:] else _NO_DELIMITER, place + 1, column, len(cells)
    for delimiter, rows in starts.items():
        if guessed := sentences.guessed_columns(rows):
            return delimiter, guessed[0], guessed[1], 2
    raise CnnkitError(
        f"{path} needs a column headed `text`. For a sentence on each line, name the file .txt."
    )


def _table(path: Path, text: str) -> Iterator[Named]:
    delimiter, first, column, width = _text_column(path, text)
    for line, cells in list(tables.rows_of(path, text, delimiter, strict=True))[first:]:
        if any(cells[width:]):
            yield f"{path}:{line}", tables.wrong_width(path, line, width, delimiter)
        else:
            yield _cell(path, line, cells[column] if column < len(cells) else None)


def _file(path: Path, encoding: str, whole: bool) -> list[Named]:
    try:
        text, suffix = tables.read_text(path, encoding), path.suffix.lower()
        if suffix in TABLE_SUFFIXES:
            found = [*(_table if suffix in tables.SUFFIXES else _records)(path, text)]
        elif whole:
            found = [(str(path), text.strip())] if text.strip() else []
        else:
            found = [(line, line) for line in tables.lines_of(text) if line.strip()]
    except CnnkitError as error:
        return [(str(path), CnnkitError(str(error)))]
    except OSError as error:
        return [(str(path), CnnkitError(f"{path} cannot be read: {error.strerror}."))]
    return found or [(str(path), CnnkitError(f"{path} has no text."))]


def _folder(folder: Path, encoding: str, above: frozenset[Path]) -> Iterator[Named]:
    for entry in entries(folder):
        if entry.is_dir() and entry.resolve() not in above:
            yield from _folder(entry, encoding, above | {entry.resolve()})
        elif entry.is_file() and not sentences.ABOUT_THE_DATA.search(entry.name):
            yield from _file(entry, encoding, whole=True)


def texts_in(path: Path, encoding: str) -> Iterator[Named]:
    """Yield a file's rows or lines. In a folder, as in training, each plain file is one text."""
    if path.is_dir():
        texts = _folder(path, encoding, frozenset({path.resolve()}))
        yield next(texts, (str(path), CnnkitError(f"{path} has no text files in it.")))
        yield from texts
    elif path.exists():
        yield from _file(path, encoding, whole=False)
    else:
        yield (
            str(path),
            MissingPathError(f"{path} does not exist. Give sentences, or a file of them."),
        )
