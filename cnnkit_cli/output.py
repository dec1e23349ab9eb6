"""Results on standard output, for people or as JSON."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Column, Table

# File and class names pass through here, so nothing is read as markup.
_console = Console(markup=False, emoji=False, highlight=False)


def _printable(value: object) -> str:
    """Show control characters and undecodable bytes, which a terminal might act on, as escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def as_json(value: Any, indent: int | None = 2) -> None:
    print(json.dumps(value, indent=indent), flush=True)


def line(text: str) -> None:
    _console.print(_printable(text), soft_wrap=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    grid = Table(*(Column(name, overflow="fold") for name in headings), box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*map(_printable, row))
    # In a pipe, each row stays on one line.
    wide = Console(markup=False, emoji=False, highlight=False, width=10_000)
    (_console if _console.is_terminal else wide).print(grid)


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.2%}"


def figure(value: float | None) -> str:
    return f"{value:,}" if isinstance(value, int) else percent(value)


def heading(key: str) -> str:
    return key.replace("_", " ").capitalize().replace("Iou", "IoU").replace("iou", "IoU")
