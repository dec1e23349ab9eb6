"""What a reader makes of a source."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cnnkit.data.examples import Examples
from cnnkit.data.split import Skipped
from cnnkit.errors import CnnkitError

# What `--label` takes for labels that are in no column.
BY_FOLDER, BY_SUBFOLDER, BY_FILE_NAME = "folder", "subfolder", "filename"


def is_notable(count: int, among: int) -> bool:
    """Say whether so many exceptions cast doubt on a reading, and are more than a few slips."""
    return count >= 4 and count > among / 5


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


class NoSuchColumn(CnnkitError):
    """The source has no column of a name that was asked for."""


class Doubt(CnnkitError):
    """A reader knows `size` examples, but not how to read them. A fuller reading overrules it."""

    def __init__(self, message: str, size: float) -> None:
        super().__init__(message)
        self.size = size


class Entry(NamedTuple):
    """One example: a file's path or a text, and the file and the line that gave it.

    Its label is a cell or a tuple of names. An empty string means that it has none.
    """

    value: str
    label: Any
    split: str | None
    file: str
    line: int | None = None

    @property
    def place(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Part:
    """`labels` has an entry for each example: a cell, a tuple of names, a number or a mask."""

    examples: Examples
    labels: Any


@dataclass
class Found:
    """Examples and their labels, not yet checked, with the files that they account for.

    Attributes:
        parts: By "train", "validation" and "test", or under "all" if there are no splits.
        layout: Completes "Read as ...".
        files: Those of the source's that this reading uses.
        class_names: The source's own list of classes, if it has one.
        task: What the layout is for. With None, as for a table, the labels show it.
        columns: The `input` and the `label` that would name this reading.
        numbered: The source's names for labels that are numbers.
        merged: For each spelling of a label that was taken for another, that one.
        skipped: Files and rows that are left out for a plain reason.
        unplaced: Those that look like examples, but have no place in this reading.
        notes: Whole sentences on what was decided.
        clutter: How many files are known to be no data.
    """

    parts: dict[str, Part]
    layout: str
    files: set[str] = field(default_factory=set)
    class_names: Sequence[str] | None = None
    task: str | None = "classes"
    columns: dict[str, str] = field(default_factory=dict)
    numbered: dict[str, str] = field(default_factory=dict)
    merged: dict[str, str] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    unplaced: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    clutter: int = 0

    @property
    def size(self) -> int:
        return sum(len(part.labels) for part in self.parts.values())

    @property
    def heading(self) -> str:
        """Of the table's column of labels, if it has one."""
        label = self.columns.get("label", "") if self.task is None else ""
        return "" if label.isdecimal() else label

    @property
    def kind(self) -> str:
        return next(iter(self.parts.values())).examples.kind
