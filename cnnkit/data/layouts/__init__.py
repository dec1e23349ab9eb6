"""The ways in which labelled examples are laid out.

A source is listed once. Each reader proposes a reading and says which files it explains. The
fullest wins, and must then account for all the rest.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cnnkit.data import listing
from cnnkit.data.layouts import (
    accounting,
    arrays,
    cifar,
    idx,
    media,
    memory,
    pixel_rows,
    sentences,
    tfds,
    usps,
)
from cnnkit.data.layouts.found import Doubt, Found, Hints, NoSuchColumn
from cnnkit.data.layouts.source import Source
from cnnkit.errors import MissingPathError

DIGITS = Path(__file__).parents[1] / "digits"

# Each returns None for a source that is not in its layout. Among equals, the first wins.
_OF_FORMATS = (idx.read, cifar.read, usps.read, arrays.read)
_OF_FILES = {listing.PICTURE: media.read_pictures, listing.SOUND: media.read_sounds}
_OF_ROWS = {listing.PICTURE: pixel_rows.read, listing.TEXT: sentences.read}
# Pictures often come with a table of notes, but texts seldom with many pictures.
_TEXTS_FOR_A_PICTURE = 20

type _Reader = Callable[[Source], Found | None]


def _proposals(source: Source) -> Iterator[tuple[bool, float, Found | Doubt]]:
    """Yield each reading, with whether it is of the wanted kind, and how full it is."""

    def proposal(kind: str, read: _Reader) -> Iterator[tuple[bool, float, Found | Doubt]]:
        try:
            found: Found | Doubt | None = read(source)
        except Doubt as doubt:
            found = doubt
        if found:
            kind = found.kind if isinstance(found, Found) else kind
            weight = 1 / _TEXTS_FOR_A_PICTURE if kind == listing.TEXT else 1
            yield kind == source.kind, weight * found.size, found

    formats = () if source.hints.columns else _OF_FORMATS
    binary = [own for read in formats for own in proposal(listing.PICTURE, read)]
    yield from binary
    # Such sets often come with the same pictures as text, which would take long to read.
    is_read = any(isinstance(found, Found) for *_, found in binary)
    if not is_read or source.listing.of(*_OF_FILES):
        for kind, read in [*_OF_FILES.items(), *(() if is_read else _OF_ROWS.items())]:
            yield from proposal(kind, read)


def _fullest(source: Source, labelled: bool) -> Found:
    unlabelled = None if labelled or source.hints.columns else media.read_unlabelled(source)
    if unlabelled:
        return unlabelled
    if not (proposals := list(_proposals(source))):
        raise accounting.no_reading(source)
    best = max(proposals, key=lambda proposal: proposal[:2])[2]
    if isinstance(best, Doubt):
        raise best
    return best


def find(given: Any, kind: str | None, encoding: str, labelled: bool, hints: Hints) -> Found:
    if not isinstance(given, str | Path):
        return memory.read(given, hints)
    if isinstance(given, str) and given.startswith("tfds:"):
        if hints.columns:
            raise NoSuchColumn(f"{given} has no table, so no column for `--input` or `--label`.")
        return tfds.read(given.removeprefix("tfds:"))
    path = DIGITS if given == "digits" else Path(given).expanduser()
    if not path.exists():
        raise MissingPathError(f"{given} does not exist. {accounting.CHOICES}")
    source = Source(path, encoding, hints, kind)
    found = _fullest(source, labelled)
    found.files |= {part for file in found.files for part in source.joined.get(file, ())}
    accounting.name_numbers(source, found)
    accounting.settle(source, found)
    return found
