"""Which classes a set of masks has. Their values are class numbers, or else colours."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise

import numpy as np

from cnnkit.augment.base import UNLABELLED
from cnnkit.data.mask_files import GREY, Coding, Survey, channels, packed
from cnnkit.data.tables import name_lists
from cnnkit.data.tables.name_lists import NameList
from cnnkit.errors import CnnkitError

WHITE = 255 * GREY
# Compression moves a colour by up to about this much in each channel.
_BLUR = 56
# Greys that are meant to be seen lie at least this far apart. Class numbers lie closer.
_LEAST_GAP = 16


@dataclass
class MaskClasses:
    names: list[str]
    coding: Coding
    list_file: str | None = None
    notes: list[str] = field(default_factory=list)

    def of(self, survey: Survey) -> np.ndarray:
        values = survey.colours if self.coding.by_colour else survey.numbers
        return self.coding.classes_of(np.asarray(values))

    def shown_in(self, survey: Survey) -> np.ndarray:
        return np.isin(np.arange(len(self.names)), self.of(survey))


class _Tally:
    """All the masks' pixels, by their colour or by their number."""

    def __init__(self, surveys: Iterable[Survey], by_colour: bool) -> None:
        self.counts: Counter[int] = Counter()
        self.inner: Counter[int] = Counter()
        for own in surveys:
            values = np.asarray(own.colours if by_colour else own.numbers).tolist()
            for value, count, inner in zip(
                values, own.counts.tolist(), own.inner.tolist(), strict=True
            ):
                self.counts[value] += count
                self.inner[value] += inner
        self.total = self.counts.total()

    def is_solid(self, value: int) -> bool:
        """Say whether a value fills regions, and is not just found along their edges."""
        return self.inner[value] >= 0.2 * self.counts[value] or self.counts[value] > self.total / 6

    def notable(self) -> list[int]:
        """Return the values that are more than stray pixels, the commonest first."""
        ordered = self.counts.most_common()
        least = ordered[:2][-1][1] / 100
        return [value for value, count in ordered if count >= least or self.is_solid(value)]


def strangers(surveys: dict[str, Survey]) -> dict[str, str]:
    """Name the masks in RGB colours among masks that have class numbers."""
    coloured = [mask for mask, own in surveys.items() if own.numbers is None]
    others = [own for own in surveys.values() if own.numbers is not None]
    if not coloured or len(coloured) > len(others) or not _are_numbers(others):
        return {}
    if len(others) > 1 and not any(own.colours.any() for own in others):
        return {}  # Empty masks are black in any form.
    return dict.fromkeys(coloured, "it has colours, and the other masks have class numbers")


def _are_numbers(surveys: Sequence[Survey]) -> bool:
    if any(own.numbers is None or own.is_lossy for own in surveys):
        return False
    pairs = {pair for own in surveys for pair in zip(own.numbers, own.colours, strict=True)}  # type: ignore[arg-type]
    if any(number * GREY != colour for number, colour in pairs):
        # A palette's places are numbers if every mask has the same palette.
        return len(pairs) == len(dict(pairs))
    tally = _Tally(surveys, by_colour=False)
    values = sorted(tally.notable())
    if values[-1] < 64:
        return True
    at_the_ends = sum(count for value, count in tally.counts.items() if not 16 <= value < 240)
    is_blurred_white = any(240 <= value < 255 for value in tally.counts)
    if is_blurred_white and at_the_ends > 0.9 * tally.total:
        return False
    return any(
        (high - low == 1 and not is_blurred_white)
        or (high - low < _LEAST_GAP and tally.is_solid(low) and tally.is_solid(high))
        for low, high in pairwise(values)
    ) or (values[-2:][0] < 32 and len(values) > 2)


def _numbered(surveys: Sequence[Survey], lists: Sequence[NameList]) -> MaskClasses:
    values = sorted(_Tally(surveys, by_colour=False).counts.keys() - {UNLABELLED})
    if not (own := next(iter(lists), None)):
        return MaskClasses([*map(str, values)], Coding(tuple(values), len(values), False))
    count = len(own.names)
    numbers = own.numbers or (values if values == [*range(1, count + 1)] else range(count))
    named = {n: name for n, name in zip(numbers, own.names, strict=True) if n < UNLABELLED}
    return MaskClasses([*named.values()], Coding(tuple(named), len(named), False), own.file)


def _is_blend(colour: int, others: Sequence[int]) -> bool:
    """Say whether a colour lies on the way from one of the others to another."""
    point = channels(colour).astype(float)
    for start, end in combinations(channels(others[:32]).astype(float), 2):
        share = (point - start) @ (end - start) / ((end - start) ** 2).sum()
        if 0 < share < 1 and abs(start + share * (end - start) - point).max() <= _BLUR:
            return True
    return False


def _true_colours(surveys: Sequence[Survey]) -> list[int]:
    """Return the colours that were drawn, without those that soft edges and JPEG have added."""
    tally = _Tally(surveys, by_colour=True)
    values = tally.notable()[:1024]
    is_blurred = any(own.is_lossy for own in surveys) or (
        sum(not tally.is_solid(value) for value in tally.counts) > 16
    )
    kept: list[int] = []
    sizes: Counter[int] = Counter()
    for value in values:
        gaps = abs(channels(kept) - channels(value)).max(1, initial=0)
        radius = _BLUR if is_blurred else 0 if tally.is_solid(value) else _LEAST_GAP
        near = kept[gaps.argmin()] if kept and gaps.min() <= radius else value
        kept += [value] * (near == value)
        sizes[near] += tally.counts[value]
    drawn = list(kept)
    for value in kept[::-1]:
        others = [other for other in drawn if other != value]
        is_area = tally.is_solid(value) and (not is_blurred or sizes[value] > tally.total / 200)
        if not is_area and _is_blend(value, others):
            drawn = others
    # Soft edges have several shades. One alone, with many pixels, is an outline.
    blends = [value for value in kept if value not in drawn]
    is_outline = len(blends) == 1 and sizes[blends[0]] >= 0.5 * sorted(sizes.values())[-2]
    kept = kept if is_outline and not is_blurred else drawn
    if is_blurred:
        ends = {0: 0, WHITE: WHITE}
        kept = [
            next((end for end in ends if abs(channels(end) - channels(value)).max() <= 32), value)
            for value in kept
        ]
    return sorted(set(kept))


def _colour_name(colour: int) -> str:
    return f"#{colour:06x}" if colour % GREY else str(colour // GREY)


def _coloured(surveys: Sequence[Survey], lists: Sequence[NameList], called: object) -> MaskClasses:
    colours = _true_colours(surveys)
    if colours == [0] and any(own.is_lossy for own in surveys):
        raise CnnkitError(f"The masks in {called} are dark JPEGs, which blur class numbers.")
    colours = [0, WHITE] if set(colours) <= {0, WHITE} else colours
    for own in lists:
        if own.colours or (own.numbers and {c // GREY for c in colours} <= set(own.numbers)):
            listed = packed(own.colours or [[n] * 3 for n in own.numbers or ()]).tolist()
            gaps = abs(channels(colours)[:, None] - channels(listed)).max(-1).min(1)
            others = [c for c, gap in zip(colours, gaps, strict=True) if gap > _BLUR // 2]
            return MaskClasses(own.names, Coding((*listed, *others), len(listed), True), own.file)
    if len(colours) > UNLABELLED:
        raise CnnkitError(f"The masks in {called} have over {UNLABELLED} colours. Are they masks?")
    coding = Coding(tuple(colours), len(colours), True)
    # Greys rise with their classes. Nothing says which colour goes with which name.
    is_ordered = not any(colour % GREY for colour in colours) or (
        len(colours) == 2 and not colours[0]
    )
    own_list = next((own for own in lists if len(own.names) == len(colours) and is_ordered), None)
    if own_list:
        return MaskClasses(own_list.names, coding, own_list.file)
    return MaskClasses([*map(_colour_name, colours)], coding)


def decide(surveys: Sequence[Survey], lists: Sequence[NameList], called: object) -> MaskClasses:
    lists = [own for own in lists if own.colours or name_lists.is_named_as_one(own.file)]
    has_table = any(own.colours for own in lists) and not all(own.is_grey for own in surveys)
    by_number = _are_numbers(surveys) and not has_table
    classes = _numbered(surveys, lists) if by_number else _coloured(surveys, lists, called)
    if len(classes.names) > UNLABELLED:
        raise CnnkitError(f"{classes.list_file} in {called} has over {UNLABELLED} classes.")
    pixels = np.zeros(256)
    for own in surveys:
        pixels += np.bincount(classes.of(own), own.counts, 256)
    share = pixels[UNLABELLED] / pixels.sum()
    if classes.list_file and share and (share > 0.9 or not pixels[1:UNLABELLED].any()):
        raise CnnkitError(
            f"The masks in {called} do not have the values that {classes.list_file} names: "
            f"{share:.0%} of their pixels have others. Mend the list, or move it away."
        )
    if classes.list_file:
        classes.notes.append(f"The classes have their names from {classes.list_file}.")
    if share:
        classes.notes.append(f"{share:.1%} of the pixels have no label, and are not counted.")
    drawn = set(classes.coding.values)
    if not by_number and any(not drawn.issuperset(own.colours.tolist()) for own in surveys):
        classes.notes.append("Pixels between the classes' colours are given to the nearest.")
    return classes
