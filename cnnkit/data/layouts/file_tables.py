"""Tables whose rows name files."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial

from cnnkit.data import names
from cnnkit.data.layouts import listed
from cnnkit.data.layouts.file_index import narrowed
from cnnkit.data.layouts.found import Entry
from cnnkit.data.layouts.listed import Listed
from cnnkit.data.layouts.source import Source
from cnnkit.data.listing import TEXT
from cnnkit.data.split import Skipped
from cnnkit.data.tables import headings
from cnnkit.data.tables.table import Column, Table

_MOST_ROWS_FOR_A_FILE = 10


class _Finder:
    """Finds a source's files of one kind, but for those that are `excluded`."""

    def __init__(self, source: Source, kind: str, excluded: Collection[str]) -> None:
        self.source, self.kind, self.excluded = source, kind, excluded
        self.index = source.indexes[kind]

    def matches(self, table: str, cell: str) -> list[str]:
        return [file for file in self.index.matches(cell, table) if file not in self.excluded]

    def _strength(self, file: str, table: Table, column: Column) -> float:
        """Return about how many files a column names, or 0 if it names them only by chance."""
        is_headed = headings.letters(column.heading) in headings.PATH
        names_texts = column.share(lambda cell: cell.endswith(".txt")) > 0.5
        is_plain = column.holds_file_names or is_headed or names_texts or self.source.hints.input
        exact = column.share(lambda cell: self.index.exact(cell, file))
        if exact >= 0.5 or (self.kind == TEXT and not (is_headed or names_texts)):
            return len(column.counts) * exact * (exact >= 0.5)
        is_crowded = len(column.cells) > _MOST_ROWS_FOR_A_FILE * len(column.counts)
        # Beside a table of sentences there may be any number of files that are nothing to it.
        has_prose = self.source.is_one_file and any(c.holds_prose for c in table.columns)
        if not is_plain and (is_crowded or (has_prose and self.source.kind != self.kind)):
            return 0
        share = column.share(partial(self.matches, file))
        named = share * len(column.counts)
        has_names = any(own.holds_words and not own.recurring for own in table.columns)
        if column.holds_numbers and has_names and 2 * named <= len(self.index.files):
            return named if is_plain else 0  # The numbers of classes may be those of files too.
        names_most = not column.holds_numbers and 2 * named >= len(self.index.files)
        return named if is_plain or names_most or share >= 0.5 else 0

    def inputs_of(self, file: str, table: Table) -> list[Column]:
        asked = self.source.hints.input
        candidates = listed.asked_inputs(table, asked)[:1] if asked else table.columns
        # Such columns settle it with no need to look for the files of any other.
        paths = [c for c in candidates if c.share(lambda cell: self.index.exact(cell, file)) >= 0.5]

        def rank(column: Column) -> tuple[float, ...]:
            strength = round(self._strength(file, table, column))
            is_headed = headings.letters(column.heading) in headings.PATH
            return strength, is_headed, bool(column.heading), column.mean_length

        ranks = {column: rank(column) for column in paths or candidates if not column.holds_pixels}
        best = max(ranks, key=ranks.__getitem__, default=None)
        return [best] if best and ranks[best][0] else []

    def _files_for(self, entry: Entry, splits_with_folders: Collection[str | None]) -> list[str]:
        if found := self.index.exact(entry.value, entry.file):
            return [found]
        files, place_of = self.matches(entry.file, entry.value), self.source.place_of
        if entry.split and entry.split in splits_with_folders:
            # A missing train/1.jpg is not test/1.jpg.
            is_validation = entry.split == names.VALIDATION
            allowed = (None, entry.split, names.TRAIN if is_validation else None)
            files = [file for file in files if place_of(file).split in allowed]
        files = narrowed(files, lambda file: place_of(file).split == (entry.split or names.TRAIN))
        return narrowed(files, lambda file: entry.label in file.split("/")[:-1])

    def resolve(self, own: Listed, splits_with_folders: Collection[str | None]) -> None:
        entries, own.entries = own.entries, []
        for entry in entries:
            files = self._files_for(entry, splits_with_folders)
            if len(files) == 1:
                own.entries.append(entry._replace(value=files[0]))
                continue
            fault = f"it may be {names.some(files, 2)}" if files else "there is no such file"
            own.skipped.append(
                Skipped(entry.value, f"line {entry.line} of {own.file} names it, but {fault}")
            )


def _of_one_fold(tables: list[Listed]) -> list[Listed]:
    """Lists such as train1 and train2 may each divide the whole set anew. Then keep the first."""
    folds = defaultdict(list)
    for own in tables:
        folds[tuple(re.findall(r"\d+", own.file))].append(own)
    unnumbered = folds.pop((), [])

    def is_in_two_splits(some: list[Listed]) -> bool:
        return any(splits[1:] for splits in splits_by_file(some).values())

    first = next(iter(folds.values()), [])
    is_whole = len({entry.split for own in first for entry in own.entries}) > 1
    if not is_whole or is_in_two_splits(first) or not is_in_two_splits(tables):
        return tables
    for own in tables:
        if own not in (*first, *unnumbered):
            first[0].skipped.append(Skipped(own.file, "it is of another way to divide the set"))
    return [own for own in tables if own in (*first, *unnumbered)]


def read(
    source: Source,
    kind: str,
    excluded: Collection[str] = (),
    is_class: Callable[[str], bool] | None = None,
) -> list[Listed]:
    """Return the tables that name files of a kind, with each row's file as its value."""
    finder = _Finder(source, kind, excluded)
    tables = listed.read(source, finder.inputs_of, is_class)
    splits = {source.place_of(file).split for file in source.listing.of(kind)} if tables else ()
    for own in tables:
        finder.resolve(own, splits)
    return _of_one_fold(tables)


def splits_by_file(tables: Collection[Listed]) -> dict[str, list[str | None]]:
    """Return the splits that the tables give to each file. As a rule that is one."""
    found: dict[str, list[str | None]] = defaultdict(list)
    for own in tables:
        for entry in own.entries:
            if entry.split and entry.split not in found[entry.value]:
                found[entry.value].append(entry.split)
    return found
