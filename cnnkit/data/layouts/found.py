"""What a layout's reader returns."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from cnnkit.data.examples import Examples
from cnnkit.data.mask_files import MaskFiles
from cnnkit.data.split import Skipped

_SPLIT_NAMES = {
    "train": ("train", "training"),
    "validation": ("validation", "val", "valid", "dev"),
    "test": ("test", "testing"),
}


@dataclass(frozen=True)
class Part:
    examples: Examples
    labels: Sequence[str]
    masks: MaskFiles | None = None


@dataclass(frozen=True)
class Found:
    """Examples and their class names, not yet checked.

    Attributes:
        parts: By "train", "validation" and "test", or under "all" if there are no splits.
        class_names: The source's own list of classes, if it has one.
    """

    parts: dict[str, Part]
    class_names: Sequence[str] | None = None
    skipped: list[Skipped] = field(default_factory=list)


def split_called(name: str) -> str | None:
    """Return the split that a folder, file or cell of this name stands for."""
    word = name.strip().lower().removesuffix("set").rstrip("_- ")
    return next((split for split, names in _SPLIT_NAMES.items() if word in names), None)


def class_name(text: str) -> str:
    """Return valid Unicode, with accents spelled the same on macOS as elsewhere."""
    return unicodedata.normalize("NFC", os.fsencode(text).decode(errors="backslashreplace"))
