"""Texts to be answered, which need no labels: a table, JSON Lines, lines, or a folder of files."""

from collections.abc import Iterator
from pathlib import Path

from cnnkit.data import listing
from cnnkit.data.layouts.listed import asked_inputs
from cnnkit.data.tables import columns, parsing
from cnnkit.data.tables.text import numbered_lines, read_text
from cnnkit.errors import CnnkitError, MissingPathError

# What stands for a text in the answers, and the text or the reason why there is none.
type Named = tuple[str, str | CnnkitError]


def _table(path: Path, text: str, asked: str | None) -> Iterator[Named]:
    table = parsing.parse(path, text, asked.split(",") if asked else ())
    chosen = (asked and asked_inputs(table, asked)) or columns.text_columns(table)
    is_json = path.suffix.lower() in listing.JSON_SUFFIXES
    if not chosen or not (table.has_headings or is_json or table.columns[1:]):
        raise CnnkitError(
            f"{path} needs a column headed `text`. For a sentence on each line, name the file .txt."
        )
    for row, (line, own) in enumerate(zip(table.lines, columns.joined_texts(chosen), strict=True)):
        if row in table.faults or not own:
            fault = table.faults.get(row) or CnnkitError(f"{path}, line {line} has no text.")
            yield f"{path}:{line}", fault
        else:
            yield own, own


def _file(path: Path, encoding: str, asked: str | None, whole: bool) -> list[Named]:
    try:
        text = read_text(path, encoding)
        if path.suffix.lower() in listing.TABLE_SUFFIXES:
            found = [*_table(path, text, asked)]
        elif whole:
            found = [(str(path), text.strip())] if text.strip() else []
        else:
            found = [(line, line) for _, line in numbered_lines(text)]
    except CnnkitError as error:
        return [(str(path), CnnkitError(str(error)))]
    return found or [(str(path), CnnkitError(f"{path} has no text."))]


def texts_in(path: Path, encoding: str, asked: str | None = None) -> Iterator[Named]:
    """Yield a file's rows or lines. In a folder, as in training, each plain file is one text.

    `asked` names the columns that a model was trained on.
    """
    if path.is_dir():
        kinds = listing.Listing(path).kinds
        files = [path / file for file, kind in kinds.items() if kind != listing.CLUTTER]
        for file in files:
            yield from _file(file, encoding, asked, whole=True)
        if not files:
            yield str(path), CnnkitError(f"{path} has no text files in it.")
    elif path.exists():
        yield from _file(path, encoding, asked, whole=False)
    else:
        advice = "Give sentences, or a file of them."
        yield str(path), MissingPathError(f"{path} does not exist. {advice}")
