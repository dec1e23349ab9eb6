"""From a file's text to a table: its separator, its row of headings and its columns."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from cnnkit.data import names
from cnnkit.data.listing import JSON_SUFFIXES, TABLE_SUFFIXES
from cnnkit.data.tables import headings, records
from cnnkit.data.tables.pixel_columns import with_pixels_joined
from cnnkit.data.tables.table import Column, Table, has_media_suffix, is_number
from cnnkit.data.tables.text import (
    DELIMITERS,
    FIRST_ROWS,
    Row,
    Unreadable,
    first_rows,
    numbered_lines,
    rows_of,
)
from cnnkit.errors import CnnkitError

# Returns the file of the source's that a cell names, if it names one.
type FileNamed = Callable[[str], str | None]

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
# For a table of one column, which may still have quotes. No text that is read has a NUL.
_NO_DELIMITER = "\0"
# Markdown draws these around a table's rows.
_RULE = re.compile(r"```\w*|:?-{3,}:?")
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.I)


class _Parser:
    def __init__(self, path: Path, text: str, asked: Sequence[str], file_named: FileNamed) -> None:
        self.path, self.text, self.asked, self.file_named = path, text, asked, file_named
        self.has_suffix = path.suffix.lower() in TABLE_SUFFIXES

    def _usual_headings(self, cells: list[str]) -> list[int]:
        def is_asked(cell: str) -> bool:
            return not cell.isdecimal() and any(headings.is_same(cell, a) for a in self.asked)

        return [i for i, cell in enumerate(cells) if headings.is_usual(cell) or is_asked(cell)]

    def _recur(self, cells: list[str], below: Sequence[Row]) -> list[int]:
        """Return the places of the cells whose value comes again further down."""
        rows = [other for _, other in below if other != cells]
        return [i for i, c in enumerate(cells) if c and any(row[i : i + 1] == [c] for row in rows)]

    def _headed_at(self, rows: list[Row]) -> int | None:
        """Find a row of usual headings. Under other full rows, it needs two to be believed."""
        is_first = True
        for place, (_, cells) in enumerate(rows[:FIRST_ROWS]):
            if sum(map(bool, cells)) < 2:
                continue
            usual, below = self._usual_headings(cells), rows[place + 1 : place + 2001]
            usual = usual and [*set(usual) - set(self._recur(cells, below))]
            is_data = any(has_media_suffix(cell) or len(cell) > 100 for cell in cells)
            is_above_files = bool(below) and any(map(has_media_suffix, below[0][1]))
            if len(usual) >= (1 if is_first or is_above_files else 2) and not is_data:
                return place
            is_first = False
        return None

    def _names_a_file(self, cells: list[str]) -> bool:
        # A label such as 1 would name 1.png.
        return any(has_media_suffix(c) or (len(c) > 2 and self.file_named(c)) for c in cells[:8])

    def _is_one_name(self, cells: Sequence[str], delimiter: str) -> bool:
        """Say whether cells are the pieces of one path that has the delimiter in it."""
        path = delimiter.join(cells)
        if any(map(has_media_suffix, cells[:-1])) or not (file := self.file_named(path)):
            return False
        # A path may start in folders that are not here, but "cat,images" is no folder.
        first = re.split(r"[/\\]", path)[0]
        return first == path or delimiter not in first or first in file

    def _is_heading(self, cells: list[str], below: Sequence[Row]) -> bool:
        """Say whether a first row in unknown words is unlike the rows below it."""
        if cells[1:] == [*map(str, range(len(cells) - 1))] and not cells[0]:  # As pandas writes.
            return True
        if not below or self._names_a_file(cells) or any(map(is_number, cells[:1] + cells[-1:])):
            return False
        if self._recur(cells, below) or any(len(cell.split()) > 4 for cell in cells):
            return False
        columns = [Column("", [*own]) for own in zip(*(row for _, row in below), strict=False)]
        has_order = any(column.holds_numbers or column.recurring > 0.5 for column in columns)
        return has_order or self._names_a_file(below[0][1])

    def _delimiter(self) -> str | None:
        """Take the one that gives usual headings, or names of files, or the most even rows."""
        scores = {}
        for delimiter in filter(self.text.__contains__, DELIMITERS):
            rows = _without_remarks(first_rows(self.text, delimiter))
            headed_at = self._headed_at(rows)
            width, count = _usual_width(rows)
            evenness = count / len(rows) if width else 0
            is_one_name = any(self._is_one_name(cells, delimiter) for _, cells in rows[-3:])
            # In a plain text file, sentences may have their commas by chance.
            is_even = evenness >= 0.5 and (self.has_suffix or count >= 0.9 * len(rows) - 2)
            if headed_at is not None or (is_even and not is_one_name):
                has_files = any(self._names_a_file(cells) for _, cells in rows[-3:])
                usual = 0 if headed_at is None else len(self._usual_headings(rows[headed_at][1]))
                is_punctuation = f"{delimiter} " in self.text[:2000]
                scores[delimiter] = usual, has_files, evenness, not is_punctuation
        if not scores:
            return None
        best = max(scores, key=scores.__getitem__)
        first = next(numbered_lines(self.text))[1].strip('" ')
        is_one_column = headings.letters(first) in headings.TEXT and headings.is_usual(first)
        return None if is_one_column and not scores[best][0] else best

    def _by_spaces(self, lines: list[tuple[int, str]]) -> list[Row]:
        """Divide a list of files into words. A sentence is parted only from its label."""
        if any(self._is_one_name(line.split(), " ") for _, line in lines[-3:]):
            return [(n, [line.strip()]) for n, line in lines]
        if any(self._names_a_file(line.split()) for _, line in lines[-3:]):
            rows = [(n, self._words(line)) for n, line in lines]
            place = 0 if self._names_a_file(rows[-1][1][:1]) else -1
            others = slice(1, None) if place == 0 else slice(-1)
            rest = {word for _, cells in rows[1:] for word in cells[others]}
            has_columns = any(
                is_number(w) or has_media_suffix(w) or names.split_in(w) for w in rest
            )
            is_even = len({len(cells) for _, cells in rows}) == 1
            if is_even and (has_columns or self._usual_headings(rows[0][1][others])):
                return rows
            # The words of a label, such as "sea lion", are one cell.
            order = 1 if place == 0 else -1
            return [(n, [cells[place], " ".join(cells[others])][::order]) for n, cells in rows]
        for cut in (str.split, str.rsplit):
            rows = [(n, cut(line.strip(), None, 1)) for n, line in lines]
            words = Column("", [cells[0 if cut is str.split else -1] for _, cells in rows])
            is_whole = all(len(cells) == 2 for _, cells in rows)
            if is_whole and len(words.counts) > 1 and words.recurring >= 0.98 - 1 / len(rows):
                return rows
        return [(n, [line.strip()]) for n, line in lines]

    def _words(self, line: str) -> list[str]:
        """Return a line's words, with those of a path that has spaces as one."""
        words = line.split()
        end = next((end for end, word in enumerate(words[:20], 1) if has_media_suffix(word)), 0)
        for start in range(end - 1):
            if self._is_one_name(words[start:end], " "):
                return [*words[:start], " ".join(words[start:end]), *words[end:]]
        return words

    def table(self) -> Table:
        if delimiter := self._delimiter():
            rows = with_pixels_joined(self.path, self.text, delimiter)
            rows = rows or _without_remarks(rows_of(self.path, self.text, delimiter))
        elif self.path.suffix.lower() == ".csv" and re.search('^"', self.text, re.M):
            rows = rows_of(self.path, self.text, _NO_DELIMITER)
        else:
            lines = [row for row in numbered_lines(self.text) if not row[1].startswith("#")]
            is_headed = lines and headings.is_usual(lines[0][1]) and " " not in lines[0][1].strip()
            rows = with_pixels_joined(self.path, self.text, " ") or (
                [(n, [line.strip()]) for n, line in lines] if is_headed else self._by_spaces(lines)
            )
        if not rows:
            raise Unreadable(f"{self.path} has no rows.")
        start, has_headings = self._headed_at(rows), True
        is_marked = self.has_suffix or start is not None or delimiter == "\t"
        if start is None:
            width = _usual_width(rows)[0]
            # Titles have one cell.
            start = next((i for i, row in enumerate(rows) if sum(map(bool, row[1])) > 1), 0)
            start = start if width and not self._names_a_file(rows[0][1]) else 0
            first = rows[start][1]
            has_headings = (
                self._is_heading(first, rows[start + 1 :][:20_000])
                if width
                else bool(self._usual_headings(first)) or self._is_heading(first, rows[1:2])
            )
        return _as_table(self.path, rows[start:], has_headings, is_marked, delimiter or " ")


def _without_remarks(rows: list[Row]) -> list[Row]:
    """Leave out comments above a table, and Markdown's rules."""
    start = 0
    while start < len(rows) - 1 and rows[start][1][0].startswith("#"):
        if len(rows[start][1]) == len(rows[-1][1]) > 1:
            break
        start += 1
    ends = rows[start : start + FIRST_ROWS] + rows[-1:]
    rules = {n for n, cells in ends if all(_RULE.fullmatch(cell) for cell in cells if cell)}
    return [row for row in rows[start:] if row[0] not in rules]


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """Return the commonest count of cells above one, and how many rows have it."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1).most_common(1)
    return widths[0] if widths else (0, 0)


def _as_table(
    path: Path, rows: list[Row], has_headings: bool, is_marked: bool, delimiter: str
) -> Table:
    titles = rows[0][1] if has_headings else []
    # Lists that were joined repeat their headings.
    rows = [row for row in rows if row[1] != titles]
    width = len(titles) or _usual_width(rows)[0] or 1
    if titles and rows and _have_names(rows, width):
        titles, width = ["", *titles], width + 1
    left_out = {}
    while len(rows) > 2 and _is_total(rows):
        left_out[rows.pop()[0]] = "is a total"
    table = Table(path, [], [line for line, _ in rows], has_headings, is_marked, {}, left_out)
    for row, (line, cells) in enumerate(rows):
        if len(cells) != width:
            if any(cells[width:]):
                table.faults[row] = CnnkitError(
                    f"{path}, line {line}: the row does not have {width} cells. Put quotes on both "
                    f"sides of any cell that holds {delimiter!r}."
                )
            cells[:] = (cells + [""] * width)[:width]
    for place in range(width):
        title = titles[place] if titles else str(place + 1)
        table.columns.append(Column(title, [cells[place] for _, cells in rows]))
    return table


def _have_names(rows: list[Row], width: int) -> bool:
    """R starts each row with its name, and gives that column no heading."""
    are_wider = all(len(cells) == width + 1 and cells[-1] for _, cells in rows)
    first = [cells[0] for _, cells in rows]
    return are_wider and len(set(first)) == len(first) and " " not in first[0]


def _is_total(rows: list[Row]) -> bool:
    first, *others = [cell for cell in rows[-1][1] if cell] or [""]
    is_sum = bool(_TOTAL.fullmatch(first)) and bool(others) and all(map(is_number, others))
    return is_sum and not any(first in cells for _, cells in rows[:-1])


def _fasttext(path: Path, text: str) -> Table:
    lines = list(numbered_lines(text))
    texts = [_FASTTEXT_LABEL.sub("", line).strip() for _, line in lines]
    labels = [tuple(_FASTTEXT_LABEL.findall(line)) for _, line in lines]
    columns = [
        Column("text", texts),
        Column("label", [own[0] if len(own) == 1 else own for own in labels]),
    ]
    return Table(path, columns, [number for number, _ in lines], True)


def parse(
    path: Path, text: str, asked: Sequence[str] = (), file_named: FileNamed = lambda _: None
) -> Table:
    """Read any table. A file with no separator has one column. `asked` are headings to expect."""
    if path.suffix.lower() in JSON_SUFFIXES:
        return records.parse(path, text)
    if text.lstrip().startswith("__label__"):
        return _fasttext(path, text)
    return _Parser(path, text, asked, file_named).table()
