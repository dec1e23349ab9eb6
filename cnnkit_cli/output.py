"""Results on standard output, for people or as JSON."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from rich.cells import cell_len

# Columns are as wide as these first rows need, so that the rest can be printed as they come.
_SIZING_ROWS = 200
_WIDEST_COLUMN = 80
_MOST_LABELS, _MOST_ROWS = 40, 20


def as_json(value: Any) -> None:
    print(json.dumps(value, indent=2), flush=True)


def as_json_rows(rows: Iterable[Any]) -> None:
    """Print a list, each item on a line as it comes. It is closed even if an error ends it."""
    before = "["
    try:
        for row in rows:
            print(f"{before}\n  {json.dumps(row)}", end="")
            before = ","
    finally:
        if before == ",":
            print("\n]", flush=True)
    if before == "[":
        print("[]")


def line(text: str) -> None:
    from cnnkit.progress import printable

    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from cnnkit.progress import printable

    cells = ([*map(printable, row)] for row in rows)
    if not (first := list(islice(cells, None if isinstance(rows, list) else _SIZING_ROWS))):
        return
    widths = [
        max(width for width in map(cell_len, column) if width <= _WIDEST_COLUMN)
        for column in zip(headings, *first, strict=True)
    ]
    for row in chain([headings], first, cells):
        pairs = zip(row, widths, strict=True)
        line("  ".join(cell + " " * (width - cell_len(cell)) for cell, width in pairs).rstrip())


def counts(by_split: Mapping[str, Mapping[str, int]], totals: Sequence[int]) -> None:
    """Print each label's examples. Of many labels, only the commonest and the rarest are shown."""
    labels = next(iter(by_split.values()))
    rows: list[tuple[Any, ...]] = [
        (name, *(split[name] for split in by_split.values())) for name in labels
    ]
    if len(rows) > _MOST_LABELS:
        rows.sort(key=lambda row: -row[1])
        between = rows[_MOST_LABELS // 4 : -_MOST_LABELS // 4]
        sums = [sum(column) for column in zip(*(row[1:] for row in between), strict=True)]
        rows[_MOST_LABELS // 4 : -_MOST_LABELS // 4] = [(f"({len(between):,} others)", *sums)]
    table(("Label", *by_split), [*rows, ("(total)", *totals)])


def first_rows(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
    shown = f", of which the first {_MOST_ROWS}" if len(rows) > _MOST_ROWS else ""
    line(f"{title}: {len(rows):,}{shown}")
    if rows:
        headings = [key.capitalize() for key in rows[0]]
        table(headings, [[*map(cell, row.values())] for row in rows[:_MOST_ROWS]])
    line("")


def figures(lines: Iterable[tuple[str, str]]) -> None:
    for heading, words in lines:
        line(f"{heading}: {words}")


def cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | dict):
        return "; ".join(map(cell, value)) or "-"
    return "-" if value is None else f"{value:.5g}" if isinstance(value, float) else str(value)
