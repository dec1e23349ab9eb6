"""Lists that name the numbers or the colours that stand for classes."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cnnkit.data import names
from cnnkit.data.tables import headings, parsing
from cnnkit.data.tables.table import Column
from cnnkit.data.tables.text import numbered_lines
from cnnkit.tasks.spellings import whole_number

MOST_BYTES = 1 << 20
type Colour = tuple[int, int, int]

_TELLING_WORDS = {
    "class", "classes", "classnames", "label", "labels", "labelmap", "names", "categories",
    "synsets", "mapping", "map", "colors", "colours", "colormap", "palette", "dict",
}  # fmt: skip
_NAME_HEADINGS = ("name", "classname", "labelname", "class", "label", "category", "title")
_HEX = re.compile(r"#([0-9a-fA-F]{2})([0-9a-fA-F]{2})([0-9a-fA-F]{2})\b")
_GAP = r"""[\s,;:|()\[\]"'=]"""
_WHOLE_NUMBER = re.compile(rf"(?:^|(?<={_GAP}))\d{{1,9}}(?=$|{_GAP}|\. )")


def is_named_as_one(file: str) -> bool:
    return names.suffix_of(file) == ".names" or not _TELLING_WORDS.isdisjoint(
        names.words(names.stem_of(file))
    )


@dataclass(frozen=True)
class NameList:
    """Names in their order, with the number or the colour of each, if the list gives those."""

    file: str
    names: list[str]
    numbers: list[int] | None = None
    colours: list[Colour] | None = None

    def by_number(self, used: set[int]) -> dict[int, str] | None:
        """Return the names for these numbers, if the list has them all and leaves no doubt."""
        numbers, count = self.numbers, len(self.names)
        if numbers is None and 0 not in used and count not in used:
            return None  # It may count from 0 or from 1.
        if numbers is None:
            numbers = [*range(0 not in used, count + (0 not in used))]
        is_believed = is_named_as_one(self.file) or len(used) == count
        if not is_believed or not used <= set(numbers):
            return None
        return dict(zip(numbers, self.names, strict=True))


# A name, and the whole numbers that stand with it.
type _Item = tuple[str, list[int]]


def _item(line: str) -> _Item:
    line = _HEX.sub(lambda m: " ".join(f" {int(part, 16)} " for part in m.groups()), line)
    numbers = [int(number) for number in _WHOLE_NUMBER.findall(line)]
    name = re.sub(rf"^({_GAP}|\. )+|{_GAP}+$", "", _WHOLE_NUMBER.sub("", line))
    return name, numbers


def _from_lines(text: str) -> list[_Item]:
    lines = [line.strip() for _, line in numbered_lines(text) if not line.startswith("# ")]
    if len(lines) > 2 and headings.letters(lines[0]) in (*headings.LABEL, "name", "classes"):
        lines = lines[1:]
    items = [_item(line) for line in lines]
    if len(items) > 2 and not items[0][1] and all(numbers for _, numbers in items[1:]):
        lines, items = lines[1:], items[1:]  # Headings.
    are_numbered_alike = len({len(numbers) for _, numbers in items}) == 1 and items[0][1]
    if are_numbered_alike and len({name for name, _ in items if name}) == len(items):
        return items
    return [(line.strip('",; '), []) for line in lines]  # Any number is part of its name.


def _whole_numbers(column: Column) -> list[list[int]] | None:
    """Return each cell's number or colour, if the column has nothing else."""
    items = [_item(whole_number(cell)) for cell in column.cells]
    is_whole = all(numbers and not name for name, numbers in items)
    return [numbers for _, numbers in items] if is_whole else None


def _from_table(file: str, text: str) -> list[_Item]:
    """Take the column of names, with that of their numbers and those of their colours."""
    table = parsing.parse(Path(file), text, _NAME_HEADINGS)
    filled = [column for column in table.columns if column.counts]
    numbers = {column: own for column in filled if (own := _whole_numbers(column))}
    words = [c for c in filled if c not in numbers and len(c.counts) == len(c.cells)]
    if table.faults or not words or len(filled) < 2:
        return []
    named = next(iter(table.headed(_NAME_HEADINGS, words)), words[0])
    rgb = table.headed(("r", "red", "g", "green", "b", "blue"), [*numbers])
    rgb = rgb or [column for column in numbers if len(numbers[column][0]) == 3][:1]
    if not rgb and not table.has_headings and len(numbers) in (3, 4):
        rgb = [*numbers][-3:]
    # Other columns of numbers may count each class's examples.
    ids = [c for c in numbers if c not in rgb and not headings.is_a_count(c.heading)]
    return [
        (name, [number for column in (*ids[:1], *rgb) for number in numbers[column][row]])
        for row, name in enumerate(named.cells)
    ]


def _from_json(value: Any) -> list[_Item]:
    if isinstance(value, dict):
        inner = [own for own in value.values() if isinstance(own, dict | list)]
        if len(inner) == 1 or "id2label" in value:
            return _from_json(value.get("id2label", inner[0] if inner else None))
        return [_pair(key, own) for key, own in value.items()]
    if not isinstance(value, list):
        return []
    return [(item, []) if isinstance(item, str) else _record(item) for item in value]


def _pair(key: str, value: Any) -> _Item:
    if re.fullmatch(r"\d{1,9}", key):
        return str(value[-1] if value and isinstance(value, list) else value), [int(key)]
    return key, _item(json.dumps(value))[1]


def _record(item: Any) -> _Item:
    fields = item if isinstance(item, dict) else {}
    name = next((fields[key] for key in ("name", "title", "label", "class") if key in fields), "")
    key = next((key for key in ("color", "colour", "rgb", "id", "index") if key in fields), "")
    return str(name), _item(json.dumps(fields.get(key, "")))[1]


def _items(file: str, text: str) -> list[_Item]:
    if (suffix := names.suffix_of(file)) == ".json":
        return _from_json(json.loads(text))
    return (suffix in (".csv", ".tsv") and _from_table(file, text)) or _from_lines(text)


def parse(file: str, text: str) -> NameList | None:
    """Read lines of names, each with or without a number and a colour, or the same in JSON."""
    try:
        items = _items(file, text)
    except ValueError, RecursionError:
        return None
    own = [names.class_name(name.encode(errors="replace").decode().strip()) for name, _ in items]
    counts = {len(numbers) for _, numbers in items}
    if not 2 <= len(set(own)) == len(own) or len(counts) != 1 or not all(own):
        return None
    if any(len(name) > 200 or re.search(r"[\x00-\x1f]", name) for name in own):
        return None
    count, rows = counts.pop(), [numbers for _, numbers in items]
    numbers = [row[0] for row in rows] if count in (1, 4) else None
    colours: Any = [tuple(row[-3:]) for row in rows] if count in (3, 4) else None
    if count not in (0, 1, 3, 4) or (numbers and len(set(numbers)) < len(numbers)):
        return None
    if colours and max(map(max, colours)) > 255:
        return None
    return NameList(file, own, numbers, colours)
