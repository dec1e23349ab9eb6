"""Labelled sentences: a table, JSON Lines, a file for each class, or a folder for each class."""

import json
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import mean

from cnnkit.data.layouts import tables
from cnnkit.data.layouts.folders import entries, files_under
from cnnkit.data.layouts.found import Found, class_name, split_called
from cnnkit.data.layouts.tables import Columns, Entry, NotAList, Row
from cnnkit.data.split import Skipped
from cnnkit.data.texts import Texts
from cnnkit.errors import CnnkitError
from cnnkit.inputs.convert import is_picture
from cnnkit.inputs.kinds import kind_of_file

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


def _table(path: Path, text: str, skipped: list[Skipped]) -> list[Entry]:
    for guess in (False, True):
        for delimiter in tables.DELIMITERS:
            rows = list(islice(tables.rows_of(path, text, delimiter), 10_000))
            columns = guessed_columns(rows) if guess else tables.headed_columns(rows, TEXT_HEADINGS)
            if columns:
                # An open quote would swallow the rows after it into one text.
                rows = list(tables.rows_of(path, text, delimiter, strict=True))
                return tables.entries_in(path, rows, columns, delimiter, skipped, "text")
    raise NotAList(f"{path} needs columns headed `text` and `label`.")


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


def _json_lines(path: Path, text: str, skipped: list[Skipped]) -> list[Entry]:
    listed = []
    for line, record in records(path, text):
        fields = record if isinstance(record, dict) else {}
        places = (
            tables.column(fields, headings)
            for headings in (TEXT_HEADINGS, tables.LABEL_HEADINGS, tables.SPLIT_HEADINGS)
        )
        value, label, split = (None if i is None else [*fields.values()][i] for i in places)
        if isinstance(value, list | dict) or isinstance(label, list | dict):
            raise CnnkitError(f"{path}, line {line}: `text` and `label` must each be one value.")
        if isinstance(label, float) and label.is_integer():
            label = int(label)
        if any(part is None or not str(part).strip() for part in (value, label)):
            skipped.append(Skipped(path.name, f"line {line} lacks `text` or `label`"))
        else:
            listed.append(
                tables.entry(path, line, str(value).strip(), str(label), split and str(split))
            )
    if not listed:
        raise NotAList(f"{path} has no object with both `text` and `label`.")
    return listed


def _labelled_file(path: Path, encoding: str, skipped: list[Skipped]) -> list[Entry]:
    reader = _json_lines if path.suffix.lower() in JSON_SUFFIXES else _table
    return reader(path, tables.read_text(path, encoding), skipped)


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


def _folder(folder: Path, encoding: str, skipped: list[Skipped]) -> list[Entry]:
    files, subfolders = _text_files(folder), [entry for entry in entries(folder) if entry.is_dir()]
    if labelled := [f for f in files if f.suffix.lower() in (*tables.SUFFIXES, *JSON_SUFFIXES[:2])]:
        return tables.joined(folder, {f: _labelled_file(f, encoding, skipped) for f in labelled})
    splits = {tree: split for tree in subfolders if (split := split_called(tree.name))}
    if splits and len(splits) >= min(2, len(subfolders)):
        return [
            replace(item, split=split, place=f"{tree.name}/{item.place}")
            for tree, split in splits.items()
            for item in _folder(tree, encoding, skipped)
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


def suits(path: Path) -> bool:
    """Say whether a source that was not asked for by its kind looks like text."""
    if path.is_file() and path.suffix.lower() in (*tables.SUFFIXES, ".txt"):
        with path.open("rb") as file:
            start = file.read(4096).replace(b"\0", b"").decode(errors="replace")
        lines = [re.split(f"[{tables.DELIMITERS}]", line) for line in tables.lines_of(start)]
        headings = next(
            (c for c in lines if tables.column(c, tables.LABEL_HEADINGS) is not None), []
        )
        named = (
            tables.column(headings, h) is not None for h in (TEXT_HEADINGS, tables.PATH_HEADINGS)
        )
        return tuple(named) == (True, False)
    if path.is_file():
        return path.suffix.lower() in JSON_SUFFIXES
    files = _text_files(path)
    if any(file.suffix.lower() in tables.SUFFIXES for file in files):
        return any(map(suits, files))
    return not has_media(path) and (len(files) > 1 or any(map(suits, files)))


def read(path: Path, encoding: str = "utf-8") -> Found:
    skipped: list[Skipped] = []
    listed = (_folder if path.is_dir() else _labelled_file)(path, encoding, skipped)

    def texts(split: str, rows: list[Entry]) -> Texts:
        return Texts(str(path), [row.value for row in rows], [row.place for row in rows])

    if not (found := tables.as_found(listed, texts, skipped)):
        raise CnnkitError(f"{path} holds no labelled sentences. Give {_FORMS}.")
    return found
