"""Finding the columns of a table that are pixels, and keeping them as one cell."""

import math
from itertools import groupby, islice
from pathlib import Path

from natsort import natsorted

from cnnkit.data import names
from cnnkit.data.tables.table import FEWEST_PIXELS, Column, has_media_suffix, is_number
from cnnkit.data.tables.text import Row, Unreadable, numbered_lines

# How many cells stand before and after a row's pixels.
type _Span = tuple[int, int]


def _is_picture_size(count: int) -> bool:
    return any(count == depth * math.isqrt(count // depth) ** 2 for depth in (1, 3))


def _span_by_headings(path: Path, titles: list[str]) -> _Span | None:
    patterns = [names.without_numbers(title) for title in titles]
    runs = [(len([*own]), pattern) for pattern, own in groupby(patterns)]
    count, pattern = max(runs)
    if count < FEWEST_PIXELS:
        return None
    before = patterns.index(pattern)
    if (own := titles[before : before + count]) != natsorted(own):
        raise Unreadable(f"{path} has its pixels out of order: {names.some(own, 4)}. Sort them.")
    return before, len(titles) - before - count


def _span_by_values(rows: list[list[str]]) -> _Span | None:
    width = len(rows[-1])
    extra = next((extra for extra in range(4) if _is_picture_size(width - extra)), None)
    if not extra:
        return None if extra is None else (0, 0)
    first, last = (Column("", [cells[end] for cells in rows]) for end in (0, -1))

    def likeness_to_labels(column: Column) -> tuple[bool, bool, int]:
        # A corner pixel is either nearly always the same, or has many values.
        is_varied = max(column.counts.values(), default=0) <= 0.95 * len(rows)
        return not column.holds_numbers, is_varied, -len(column.counts)

    return (extra, 0) if likeness_to_labels(first) >= likeness_to_labels(last) else (0, extra)


def with_pixels_joined(path: Path, text: str, delimiter: str) -> list[Row] | None:
    """Return the rows, if they have pixels. A string for each would take 100 times the memory."""
    separator = None if delimiter == " " else delimiter
    start = {
        number: [cell.strip('" ') for cell in line.split(separator)]
        for number, line in islice(numbered_lines(text), 1000)
        if line.count(delimiter) >= FEWEST_PIXELS - 1
    }
    start = {n: cells for n, cells in start.items() if sum(map(bool, cells)) >= FEWEST_PIXELS}
    sample = [*start.values()]
    if not sample or any(has_media_suffix(cell) or " " in cell for cell in sample[-1]):
        return None
    is_headed, is_all_words = (not is_number(own[len(own) // 2]) for own in (sample[0], sample[-1]))
    if is_all_words:
        return None
    if not (span := _span_by_headings(path, sample[0]) if is_headed else _span_by_values(sample)):
        return None
    rows, first_line = [], min(start)
    for number, line in numbered_lines(text):
        *before, rest = line.replace('"', "").strip(" ").split(separator, span[0])
        cells = [cell.strip() for cell in (*before, *rest.rsplit(separator, span[1]))]
        if number >= first_line and any(cell.strip(f"{delimiter} ") for cell in cells):
            rows.append((number, cells))
    if is_headed:
        rows[0][1][span[0]] = "pixels"
    return rows
