"""JSON and JSON Lines, as tables."""

import json
from pathlib import Path
from typing import Any

from cnnkit.data.tables.table import Column, Table
from cnnkit.data.tables.text import Unreadable, numbered_lines

_MOST_COLUMNS = 2000


def _values(path: Path, text: str) -> list[tuple[int, Any]]:
    """Read one value on each line, or one value that holds all the records."""
    try:
        return list(enumerate(_records_in(json.loads(text)), 1))
    except (ValueError, RecursionError) as error:
        first_fault = getattr(error, "lineno", 1)
    values = []
    for line, source in numbered_lines(text):
        try:
            values.append((line, json.loads(source)))
        except ValueError, RecursionError:
            line = line if values else first_fault
            raise Unreadable(f"{path}, line {line} is not JSON. Write one object a line.") from None
    return values


def _records_in(value: Any) -> list[Any]:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    lists = [own for own in value.values() if own and isinstance(own, list)]
    if len(tables := [own for own in lists if isinstance(own[0], dict | list)]) == 1:
        return tables[0]  # Such as {"data": [...]}.
    return [value]


def _cell(value: Any) -> str | tuple[str, ...]:
    if isinstance(value, list):
        return tuple(str(_cell(item)) for item in value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None or isinstance(value, dict) else str(value).strip()


def parse(path: Path, text: str) -> Table:
    values = _values(path, text)
    whole = values[0][1] if len(values) == 1 else None
    if isinstance(whole, dict) and {"text", "label"}.isdisjoint(map(str.lower, whole)):
        if {"images", "annotations"} <= whole.keys():
            raise Unreadable(
                f"{path} has COCO's annotations, and cnnkit does not detect objects. For classes "
                "or labels, make a table of each picture's."
            )
        if any(isinstance(x, list) and any(isinstance(i, dict) for i in x) for x in whole.values()):
            raise Unreadable(f"{path} has several lists of records. Write one object a line.")
        values = list(enumerate(map(list, whole.items()), 1))  # Such as {"a.jpg": "cat"}.
    has_headings = any(isinstance(value, dict) for _, value in values)

    def fields(value: Any) -> dict[str, Any]:
        if isinstance(value, dict):
            return {key.strip().casefold(): own for key, own in value.items()}
        if has_headings:
            return {"text": value} if isinstance(value, str) else {}
        cells = value if isinstance(value, list) else [value]
        return {str(place): cell for place, cell in enumerate(cells, 1)}

    rows = [fields(value) for _, value in values]
    keys = dict.fromkeys(key for row in rows for key in row)
    if not 0 < len(keys) <= _MOST_COLUMNS:
        raise Unreadable(f"{path} is not a list of records. Write one object a line.")
    columns = [Column(key, [_cell(row.get(key)) for row in rows]) for key in keys]
    return Table(path, columns, [line for line, _ in values], has_headings)
