"""Labelled sentences: a table, JSON Lines, a file for each class, or a folder for each class."""

import json
import os
import re
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from statistics import mean

from cnnkit.data.layouts import tables
from cnnkit.data.layouts.folders import entries, files_under
from cnnkit.data.layouts.found import Found, Hints, class_name, split_called
from cnnkit.data.layouts.tables import Columns, Entry, NotAList, Row
from cnnkit.data.split import Skipped
from cnnkit.data.texts import Texts
from cnnkit.errors import CnnkitError
from cnnkit.inputs.convert import is_picture
from cnnkit.inputs.reading import kind_of_file

TEXT_HEADINGS = (
    "text", "sentence", "review", "reviewtext", "comment", "message", "tweet", "phrase", "content",
    "body", "question", "utterance", "title",
)  # fmt: skip
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
ABOUT_THE_DATA = re.compile(r"(^|[\W_])(readme|licen[cs]e|copying|citation|changelog)(\W|$)", re.I)
_FORMS = "a CSV, TSV or JSON Lines file with `text` and `label`, or a text file for each class"


def guessed_columns(rows: list[Row]) -> Columns | None:
    """With no headings, there must be two columns: long texts, and short labels that recur."""
    pairs = [cells[:2] for _, cells in rows if all(cells[:2]) and len(cells) > 1]
    if len(pairs) < max(4, 0.9 * len(rows)):
        return None
    distinct = [len(set(cells)) for cells in zip(*pairs, strict=True)]
    lengths = [mean(map(len, cells)) for cells in zip(*pairs, strict=True)]
    label = int(distinct[1] < distinct[0])
    if 2 * distinct[label] > len(pairs) + 2 or lengths[label] >= lengths[1 - label]:
        return None
    # A first label that never comes again is a heading in words that we do not know.
    heading = all(cells[label] != pairs[0][label] for cells in pairs[1:])
    return int(heading), 1 - label, label, None


def _table(path: Path, text: str, hints: Hints, skipped: list[Skipped]) -> list[Entry]:
    for guess in (False,) if hints.columns else (False, True):
        for delimiter in tables.DELIMITERS:
            rows = list(islice(tables.rows_of(path, text, delimiter), 10_000))
            columns = (
                guessed_columns(rows)
                if guess
                else tables.headed_columns(rows, TEXT_HEADINGS, hints)
            )
            if columns:
                # An open quote would swallow the rows after it into one text.
                rows = list(tables.rows_of(path, text, delimiter, strict=True))
                return tables.entries_in(path, rows, columns, delimiter, skipped, "text", hints)
    raise tables.without_columns(path, text, hints, "`text` and `label`")


def records(path: Path, text: str) -> list[tuple[int, object]]:
    """Read one value on each line, or one list of them all."""
    whole = text.lstrip().startswith("[")
    found: list[tuple[int, object]] = []
    for line, source in enumerate([text] if whole else tables.lines_of(text), 1):
        try:
            if whole:
                return list(enumerate(json.loads(source), 1))
            if source.strip():
                found.append((line, json.loads(source)))
        except (ValueError, RecursionError) as error:
            line = getattr(error, "lineno", 1) if whole else line
            raise NotAList(f"{path}, line {line} is not JSON. Write one object a line.") from None
    return found


def _json_lines(path: Path, text: str, hints: Hints, skipped: list[Skipped]) -> list[Entry]:
    listed = []
    for line, record in records(path, text):
        fields = record if isinstance(record, dict) else {}
        places = (
            tables.named_column(fields, hints.input, TEXT_HEADINGS),
            tables.named_column(fields, hints.label, tables.LABEL_HEADINGS),
            tables.column(fields, tables.SPLIT_HEADINGS),
        )
        value, label, split = (None if i is None else [*fields.values()][i] for i in places)
        if isinstance(value, list | dict) or isinstance(label, dict):
            raise CnnkitError(
                f"{path}, line {line}: `text` must be one value, and `label` one or a list."
            )
        if isinstance(label, float) and label.is_integer():
            label = int(label)
        if any(part is None or not str(part).strip() for part in (value, label)):
            skipped.append(Skipped(path.name, f"line {line} lacks `text` or `label`"))
        else:
            cell = tuple(map(str, label)) if isinstance(label, list) else str(label)
            split, heading = split and str(split), hints.label or ""
            listed.append(tables.entry(path, line, str(value).strip(), cell, split, heading))
    if not listed:
        keys = f"`{hints.input or 'text'}` and `{hints.label or 'label'}`"
        error = tables.NoSuchColumn if hints.columns else NotAList
        raise error(f"{path} has no object with both {keys}.")
    return listed


def _labelled_file(path: Path, encoding: str, hints: Hints, skipped: list[Skipped]) -> list[Entry]:
    reader = _json_lines if path.suffix.lower() in JSON_SUFFIXES else _table
    return reader(path, tables.read_text(path, encoding), hints, skipped)


def _text_files(folder: Path) -> list[Path]:
    return [f for f in entries(folder) if f.is_file() and not ABOUT_THE_DATA.search(f.name)]


def _files_by_class(files: list[Path], encoding: str) -> list[Entry]:
    """The class is what differs in the names: `good.txt` and `bad.txt`, or `x.pos` and `x.neg`."""
    listed = []
    for file in files:
        by_suffix = file.suffix.lower() not in (".txt", "") and len({f.suffix for f in files}) > 1
        label = file.suffix[1:] if by_suffix else file.stem
        split = tables.split_in_name(file) if all(map(tables.split_in_name, files)) else None
        if split:
            label = "_".join(w for w in re.split(r"[_\-. ]", label) if not split_called(w)) or label
        lines = enumerate(tables.lines_of(tables.read_text(file, encoding)), 1)
        listed += [
            tables.entry(file, n, line.strip(), label, split) for n, line in lines if line.strip()
        ]
    return listed


def _folder(folder: Path, encoding: str, hints: Hints, skipped: list[Skipped]) -> list[Entry]:
    files, subfolders = _text_files(folder), [entry for entry in entries(folder) if entry.is_dir()]
    if labelled := [f for f in files if f.suffix.lower() in (*tables.SUFFIXES, *JSON_SUFFIXES[:2])]:
        return tables.joined(
            folder, {f: _labelled_file(f, encoding, hints, skipped) for f in labelled}
        )
    splits = {tree: split for tree in subfolders if (split := split_called(tree.name))}
    if splits and len(splits) >= min(2, len(subfolders)):
        return [
            replace(item, split=split, place=f"{tree.name}/{item.place}")
            for tree, split in splits.items()
            for item in _folder(tree, encoding, hints, skipped)
        ]
    if len(subfolders) < 2:
        return _files_by_class(files, encoding)
    return [
        Entry(
            tables.read_text(file, encoding).strip(),
            class_name(tree.name),
            None,
            f"{tree.name}/{file.name}",
        )
        for tree in subfolders
        for file in _text_files(tree)
    ]


def has_media(path: Path) -> bool:
    files = islice(files_under(path), 100) if path.is_dir() else ()
    return any(f.suffix == ".gz" or kind_of_file(f) == "audio" or is_picture(f) for f in files)


def _lists_sentences(table: Path, hints: Hints) -> bool:
    with table.open("rb") as file:
        start = file.read(4096).replace(b"\0", b"").decode(errors="replace").lstrip("\ufeff")
    separators = f"[{tables.DELIMITERS}]"
    lines = [[c.strip(' "') for c in re.split(separators, line)] for line in tables.lines_of(start)]
    for cells, below in pairwise([*lines, []]):
        text = tables.named_column(cells, hints.input, TEXT_HEADINGS)
        if hints.input and text is not None:
            return not any(os.path.isfile(table.parent / cell) for cell in below[text:][:1])  # noqa: PTH113
        if tables.column(cells, tables.PATH_HEADINGS) is not None and cells[1:]:
            return False
        if text is not None and cells[1:]:
            return True
    return False


def suits(path: Path, hints: Hints) -> bool:
    """Say whether a source that was not asked for by its kind looks like text."""
    if path.is_file() and path.suffix.lower() in (*tables.SUFFIXES, ".txt"):
        return _lists_sentences(path, hints)
    if path.is_file():
        return path.suffix.lower() in JSON_SUFFIXES
    files = _text_files(path)
    if any(file.suffix.lower() in tables.SUFFIXES for file in files):
        return any(suits(file, hints) for file in files)
    return not has_media(path) and (len(files) > 1 or any(suits(file, hints) for file in files))


def read(path: Path, encoding: str, hints: Hints) -> Found:
    skipped: list[Skipped] = []
    listed = (_folder if path.is_dir() else _labelled_file)(path, encoding, hints, skipped)

    def texts(split: str, rows: list[Entry]) -> Texts:
        return Texts(str(path), [row.value for row in rows], [row.place for row in rows])

    if not (found := tables.as_found(listed, texts, skipped)):
        raise CnnkitError(f"{path} holds no labelled sentences. Give {_FORMS}.")
    return found
