"""What a layout's reader returns."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cnnkit.data.examples import Examples
from cnnkit.data.split import Skipped

_SPLIT_NAMES = {
    "train": ("train", "training"),
    "validation": ("validation", "val", "valid", "dev"),
    "test": ("test", "testing"),
}


@dataclass(frozen=True)
class Hints:
    """What the user has said of a source: two of a table's columns, and the task."""

    input: str | None = None
    label: str | None = None
    task: str | None = None

    @property
    def columns(self) -> dict[str, str]:
        named = {"input": self.input, "label": self.label}
        return {role: name for role, name in named.items() if name is not None}


@dataclass(frozen=True)
class Part:
    """`labels` has an entry for each example: a cell, a tuple of names, a number or a mask."""

    examples: Examples
    labels: Any


@dataclass(frozen=True)
class Found:
    """Examples and their labels, not yet checked.

    Attributes:
        parts: By "train", "validation" and "test", or under "all" if there are no splits.
        class_names: The source's own list of classes, if it has one.
        task: What the layout is for. With None, as for a table, the labels show it.
        heading: Of the table's column of labels. None if the labels are not from a table.
    """

    parts: dict[str, Part]
    class_names: Sequence[str] | None = None
    skipped: list[Skipped] = field(default_factory=list)
    task: str | None = "classes"
    heading: str | None = None


def split_called(name: str) -> str | None:
    """Return the split that a folder, file or cell of this name stands for."""
    word = name.strip().lower().removesuffix("set").rstrip("_- ")
    return next((split for split, names in _SPLIT_NAMES.items() if word in names), None)


def class_name(text: str) -> str:
    """Return valid Unicode, with accents spelled the same on macOS as elsewhere."""
    return unicodedata.normalize("NFC", os.fsencode(text).decode(errors="backslashreplace"))
