"""A table that has been parsed, and what each of its columns holds."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from cnnkit.data import names
from cnnkit.data.tables import headings
from cnnkit.errors import CnnkitError
from cnnkit.inputs import convert, sound_files

FEWEST_PIXELS = 64
_SAMPLED = 500
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?", re.I)
_FRACTION = re.compile(r"\W{0,2}(\d{1,3}([.,'\s]\d{3})+|\d*)[.,]\d+\D{0,5}")
_DATE = re.compile(r"\d\d:\d\d|\d{1,4}[-/.]\d\d?[-/.]\d{2,4}")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_FLAG_WORDS = dict.fromkeys(("true", "yes"), True) | dict.fromkeys(("false", "no", ""), False)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def has_media_suffix(cell: str) -> bool:
    suffix = names.suffix_of(cell)
    return suffix in convert.SUFFIXES or suffix in sound_files.SUFFIXES


def flag(cell: str) -> bool | None:
    """Read a cell of a 0/1 column. Some write -1 for 0."""
    if is_number(cell):
        return {1: True, 0: False, -1: False}.get(float(cell.replace(",", ".")))  # type: ignore[call-overload]
    return _FLAG_WORDS.get(cell.lower())


def _is_wordy(cell: str) -> bool:
    cell = cell[:200]
    return sum(map(str.isalpha, cell)) > 0.4 * len(cell) and not _DATE.fullmatch(cell)


@dataclass(eq=False)
class Column:
    """`cells` are strings. Only JSON gives tuples of them, for its lists.

    In a table with no headings, a column is headed by its number from 1.
    """

    heading: str
    cells: list[Any]

    @cached_property
    def counts(self) -> Counter[Any]:
        """How often each value comes, the empty one aside."""
        counts = Counter(self.cells)
        del counts[""]
        return counts

    @cached_property
    def sample(self) -> list[str]:
        filled = [cell for cell in self.cells if cell]
        spread = filled[:: -(-len(filled) // _SAMPLED) or 1]
        return [cell if isinstance(cell, str) else ";".join(cell) for cell in spread]

    def share(self, test: Callable[[str], Any]) -> float:
        return sum(bool(test(cell)) for cell in self.sample) / max(len(self.sample), 1)

    @property
    def filled(self) -> float:
        return self.counts.total() / max(len(self.cells), 1)

    @cached_property
    def recurring(self) -> float:
        """The share of the filled cells whose value comes more than once."""
        return sum(n for n in self.counts.values() if n > 1) / max(self.counts.total(), 1)

    @cached_property
    def mean_length(self) -> float:
        return sum(map(len, self.sample)) / max(len(self.sample), 1)

    @cached_property
    def holds_numbers(self) -> bool:
        return self.share(is_number) >= 0.9

    @cached_property
    def holds_fractions(self) -> bool:
        return self.share(_FRACTION.fullmatch) > 0.5

    @cached_property
    def holds_flags(self) -> bool:
        """One slip does not make it another kind of column. That is reported when it is read."""
        if len(self.counts) > 8 or not all(isinstance(cell, str) for cell in self.counts):
            return False
        others = sum(n for cell, n in self.counts.items() if flag(cell) is None)
        return others <= (1 if self.counts.total() > 3 else 0) and bool(self.counts)

    @cached_property
    def holds_splits(self) -> bool:
        return self.share(lambda cell: len(cell) < 20 and names.split_in(cell)) >= 0.9 and (
            len(self.counts) <= 8 and not self.holds_file_names
        )

    @cached_property
    def holds_file_names(self) -> bool:
        return self.share(has_media_suffix) > 0.5

    @cached_property
    def holds_dates(self) -> bool:
        return self.mean_length < 40 and self.share(_DATE.search) > 0.9

    @cached_property
    def holds_pixels(self) -> bool:
        def is_row_of_numbers(cell: str) -> bool:
            start = re.split(r"[\s,;|]+", cell[:2000].strip("[] "))[:FEWEST_PIXELS]
            return len(start) == FEWEST_PIXELS and all(map(is_number, start))

        return bool(self.sample) and all(map(is_row_of_numbers, self.sample[:3]))

    @cached_property
    def holds_words(self) -> bool:
        is_other = self.holds_file_names or self.holds_dates
        return self.share(_is_wordy) > 0.5 and not is_other

    @cached_property
    def holds_prose(self) -> bool:
        """Most cells have several words. Chinese, Japanese and Thai have no spaces to count."""
        lengths = [
            len(cell[:200].split()) + len(_UNSPACED.findall(cell[:200])) / 2 for cell in self.sample
        ]
        return self.holds_words and sum(lengths) >= 2.5 * len(lengths)

    def is_like(self, other: Column) -> bool:
        """Say whether two columns group the rows alike, as a class's number and its name do."""
        pairs = set(zip(self.cells, other.cells, strict=True))
        return len(pairs) == len(set(self.cells)) == len(set(other.cells))


@dataclass(eq=False)
class Table:
    """A file's rows, column by column.

    Attributes:
        lines: The number of each row's first line.
        is_marked: Whether more than the look of its lines says that this file is a table.
        faults: By row, why its cells cannot be told apart.
        left_out: By line, why it is no row of the table.
    """

    path: Path
    columns: list[Column]
    lines: list[int]
    has_headings: bool
    is_marked: bool = True
    faults: dict[int, CnnkitError] = field(default_factory=dict)
    left_out: dict[int, str] = field(default_factory=dict)

    def named(self, name: str) -> Column | None:
        return next((c for c in self.columns if headings.is_same(c.heading, name)), None)

    def headed(self, usual: Sequence[str], among: Sequence[Column] | None = None) -> list[Column]:
        """Return the columns that have these headings, in the headings' order."""
        columns = self.columns if among is None else among
        found = [column for column in columns if headings.letters(column.heading) in usual]
        return sorted(found, key=lambda column: usual.index(headings.letters(column.heading)))

    def in_words(self) -> str:
        if self.has_headings:
            return f"Its columns are: {names.some([c.heading for c in self.columns], 20)}."
        first = [str(column.cells[0])[:30] for column in self.columns if column.cells]
        return f"Its columns go by their numbers from 1. Its first row is: {names.some(first, 20)}."
