"""Tables of answers as CSV, in which users' text stays text."""

import csv
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cnnkit.errors import CnnkitError

# A spreadsheet would run a cell that starts so as a formula.
_FORMULA_SIGNS = ("=", "+", "-", "@")

type AddRow = Callable[[Mapping[str, Any]], None]


def cell(value: Any) -> str:
    if isinstance(value, list):
        value = ";".join(value)
    if isinstance(value, str):
        is_formula = value.lstrip().startswith(_FORMULA_SIGNS) or value.startswith(("\t", "\r"))
        return f"'{value}" if is_formula else value
    if isinstance(value, bool | np.bool_):
        return str(bool(value)).lower()
    return "" if value is None else f"{value:.7g}"


def _is_ours(path: Path) -> bool:
    """Know a table of `predict` or `evaluate` by its headings."""
    with path.open("rb") as file:
        headings = file.readline(200).strip().split(b",")
    is_of_answers = headings[-1] == b"error" or headings[1:2] in ([b"truth"], [b"pixels"])
    return headings[0] == b"input" and is_of_answers


def require_free(given: str | os.PathLike[str]) -> Path:
    """Return the path, unless writing there would fail or replace a file of the user's."""
    path = Path(given).expanduser()
    if path.is_dir() or not path.parent.is_dir():
        raise CnnkitError(f"`--csv` must name a file in a folder that exists; got {given}.")
    if path.is_file() and path.stat().st_size and not _is_ours(path):
        raise CnnkitError(f"{given} is not a table of cnnkit's, so it will not be replaced.")
    return path


@contextmanager
def writing(given: str | os.PathLike[str]) -> Iterator[AddRow]:
    """Yield a function that writes a row at once. The first row's keys are the headings."""
    path = require_free(given)
    with path.open("w", 1, "utf-8", "backslashreplace", newline="") as file:
        writer = csv.writer(file)
        headings: list[str] = []

        def add(row: Mapping[str, Any]) -> None:
            if not headings:
                headings.extend(row)
                writer.writerow(headings)
            writer.writerow([cell(row.get(heading)) for heading in headings])

        yield add
