"""Tables with a picture in each row: a column for each pixel, or one cell that has them all."""

import math

import numpy as np

from cnnkit.data.images import ArrayImages
from cnnkit.data.layouts import gathering, idx, listed
from cnnkit.data.layouts.found import Entry, Found
from cnnkit.data.layouts.source import Source
from cnnkit.data.tables.table import Column, Table
from cnnkit.errors import CnnkitError

_ROWS_AT_ONCE = 1000
_TO_SPACES = str.maketrans(",;|\t[]", "      ")


def _inputs_of(_: str, table: Table) -> list[Column]:
    return [column for column in table.columns if column.holds_pixels][:1]


def _fault(source: Source, entries: list[Entry], count: int) -> CnnkitError:
    for entry in entries:
        try:
            is_whole = len(np.array(entry.value.translate(_TO_SPACES).split(), "float32")) == count
        except ValueError:
            is_whole = False
        if not is_whole:
            break
    return CnnkitError(
        f"{source.root / entry.file}, line {entry.line}: the pixels must be {count} numbers."
    )


def _numbers(source: Source, entries: list[Entry]) -> np.ndarray:
    count, pieces = len(entries[0].value.translate(_TO_SPACES).split()), []
    for start in range(0, len(entries), _ROWS_AT_ONCE):
        some = entries[start : start + _ROWS_AT_ONCE]
        try:
            rows = (entry.value.translate(_TO_SPACES) for entry in some)
            values = np.loadtxt(rows, "float32", comments=None).reshape(len(some), count)
        except ValueError:
            raise _fault(source, some, count) from None
        with np.errstate(invalid="ignore"):
            eight_bit = values.astype("uint8")
        pieces.append(eight_bit if (eight_bit == values).all() else values)
    return np.concatenate(pieces)


def _roughness(pictures: np.ndarray) -> float:
    return float(abs(np.diff(pictures[:200].astype("float32"), axis=2)).mean())


def _pictures(rows: np.ndarray, called: object) -> np.ndarray:
    """Colours come pixel by pixel or plane by plane. The right order gives smoother pictures."""
    count = rows.shape[1]
    if (side := math.isqrt(count)) ** 2 == count:
        return rows.reshape(-1, side, side)
    if 3 * (side := math.isqrt(count // 3)) ** 2 != count:
        raise CnnkitError(
            f"{called} has rows of {count} numbers, which make no square picture, grey or RGB. "
            "Reshape them in Python, and give `cnnkit.data.load` the (images, labels)."
        )
    planes = rows.reshape(-1, 3, side, side).transpose(0, 2, 3, 1)
    return min(rows.reshape(-1, side, side, 3), planes, key=_roughness)


def read(source: Source) -> Found | None:
    if not (tables := listed.read(source, _inputs_of)):
        return None
    if not (labelled := listed.joined(source, tables, name_files=False)):
        if source.hints.label:
            return None
        raise tables[0].doubt()

    def pictures(split: str, entries: list[Entry]) -> ArrayImages:
        file = entries[0].file
        pixels = idx.upright(_pictures(_numbers(source, entries), source.root / file), file)
        return ArrayImages(f"{source.path}:{split}", pixels, [entry.place for entry in entries])

    used = [own for own in tables if own in labelled or source.split_of_list(own.file)]
    found = gathering.of_tables(labelled, used, "pixels")
    del found.columns["input"]
    entries = [entry for own in used for entry in own.entries]
    return gathering.gather(found, entries, pictures, False, source.hints.task)
