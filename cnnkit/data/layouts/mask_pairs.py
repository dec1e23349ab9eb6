"""Telling masks from pictures, and pairing them by name, whatever their folders are called."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from statistics import median

from cnnkit.data import names
from cnnkit.data.layouts.found import Doubt, Hints
from cnnkit.data.layouts.source import Source
from cnnkit.data.listing import PICTURE
from cnnkit.data.mask_files import flatness
from cnnkit.statistics import spread_rows

_SAMPLED, _OPENED = 400, 24
_USUAL_FOLDERS = ("masks", "labels", "annotations")
# Masks of these kinds come beside the masks of classes.
_OTHER_KINDS = re.compile(r"object|instance|colou?r|vis|overlay")


@dataclass(frozen=True)
class Pairing:
    """The sets of masks in a source. Each goes by a marker: a folder, a word or an extension."""

    pictures: list[str]
    sets: dict[str, list[str]]

    @property
    def all_masks(self) -> set[str]:
        return {mask for masks in self.sets.values() for mask in masks}

    @property
    def is_named(self) -> bool:
        return any(map(_says_mask, self.sets))

    def suits(self, hints: Hints) -> bool:
        return hints.label is None or hints.label.lower() in self.sets

    def chosen(self, source: Source) -> str:
        if source.hints.label:
            return source.hints.label.lower()
        markers = [m for m in self.sets if not _OTHER_KINDS.search(m)] or [*self.sets]
        if len(markers) > 1:
            options = " or ".join(f"`--label {marker}`" for marker in markers)
            size = len(source.listing.of(PICTURE))
            raise Doubt(f"{source.path} has several sets of masks. Give {options}.", size)
        return markers[0]


def _says_mask(marker: str) -> bool:
    return marker in names.MASK_WORDS or not names.MASK_WORDS.isdisjoint(names.words(marker))


@lru_cache(maxsize=4096)
def _without_split(stem: str) -> str:
    return names.split_and_rest(stem)[1]


def markers_of(source: Source, file: str) -> set[str]:
    stem, suffix = names.stem_and_suffix(file)
    words = re.findall(r"[^\W\d_]+", _without_split(names.without_numbers(stem)).lower())
    return {*(folder.lower() for folder in source.place_of(file).path), *words, suffix}


def _words(text: str) -> list[str]:
    return [word.lstrip("0") or "0" for word in re.findall(r"[^\W\d_]+|\d+", text.lower())]


def _keys(
    pictures: Sequence[str], masks: Sequence[str], words_of: Callable[[str], list[str]]
) -> dict[str, Hashable]:
    """Return each file's words, without those that most of its side has and the other lacks."""
    words = {file: words_of(file) for file in (*pictures, *masks)}

    def usual(files: Sequence[str], share: float) -> Counter[str]:
        sample = [Counter(words[files[i]]) for i in spread_rows(len(files), _SAMPLED)]
        times = Counter((word, i) for own in sample for word in own for i in range(own[word]))
        return Counter(word for (word, _), count in times.items() if count > share * len(sample))

    keys: dict[str, Hashable] = {}
    for these, those in ((pictures, masks), (masks, pictures)):
        role = [*(usual(these, 0.6) - usual(those, 0.3)).elements()]
        for file in these:
            own = words[file][::-1]
            for word in role:
                if word in own:
                    own.remove(word)
            keys[file] = tuple(own)
    return keys


def paired(source: Source, pictures: Sequence[str], masks: Sequence[str]) -> dict[str, str]:
    """Return each picture's mask. Whole paths are compared first, and then ever less of them."""
    if not pictures or not masks:
        return {}

    def stem_words(file: str) -> list[str]:
        return _words(_without_split(names.stem_of(file)))

    def path_words(file: str) -> list[str]:
        return [*_words(" ".join(source.place_of(file).path)), *stem_words(file)]

    by_path = cache(lambda: _keys(pictures, masks, path_words))
    by_stem = cache(lambda: _keys(pictures, masks, stem_words))
    ways = (lambda file: by_path()[file], names.stem_of, lambda file: by_stem()[file])
    has_splits = all(any(source.place_of(f).split for f in side) for side in (pictures, masks))
    pairs: dict[str, str] = {}
    for key_of in ways:
        groups: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, files in enumerate((pictures, masks)):
            for file in files:
                groups[has_splits and source.place_of(file).split, key_of(file)][side].append(file)
        taken = set(pairs.values())
        for own, its in groups.values():
            if len(own) == len(its) == 1 and own[0] not in pairs and its[0] not in taken:
                pairs[own[0]] = its[0]
        if len(pairs) == min(len(pictures), len(masks)):
            break
    return {picture: pairs[picture] for picture in pictures if picture in pairs}


def _flatnesses(source: Source, files: Sequence[str]) -> Iterator[float]:
    found = (flatness(source.root / files[place]) for place in spread_rows(len(files), _OPENED))
    return (own for own in found if own is not None)


def _are_flat(source: Source, files: Sequence[str]) -> bool:
    """Say whether nearly all have only a few colours. Photos are known after the first few."""
    opened = others = 0
    for own in _flatnesses(source, files):
        opened, others = opened + 1, others + (own < 0.9)
        if others > _OPENED / 8 or others == opened == 2:
            return False
    return 0 < opened >= 8 * others


def _sets(source: Source, files: list[str]) -> dict[str, list[str]]:
    """Return the files under each marker that nearly all masks have, if that picks out masks."""
    # Evenly spaced files could all be pictures, where pictures and masks take turns.
    drawn = random.Random(0).sample(files, min(len(files), _SAMPLED))
    sample = {file: markers_of(source, file) for file in drawn}
    counts = Counter(marker for own in sample.values() for marker in own)
    is_beside_images = any(names.is_plain(m) and m.isalpha() for m in counts)
    sets: dict[str, list[str]] = {}
    for marker in sorted(
        counts, key=lambda marker: (not _says_mask(marker), marker[:1] == ".", marker)
    ):
        share = counts[marker] / len(sample)
        if not (0 if _says_mask(marker) else 0.15) < share < (1 if _says_mask(marker) else 0.6):
            continue
        some = [file for file, own in sample.items() if marker in own]
        is_usual = marker in _USUAL_FOLDERS and is_beside_images
        if is_usual or _are_flat(source, some):
            sets[marker] = [file for file in files if marker in markers_of(source, file)]
    return sets


def find(source: Source) -> Pairing | None:
    files = source.listing.of(PICTURE)
    if len(files) < 2 or not (sets := _sets(source, files)):
        return None
    named = {marker: own for marker, own in sets.items() if _says_mask(marker)}
    flat = {file for own in sets.values() for file in own}
    if len(flat) == len(files):  # The pictures may be drawings, as flat as their masks.
        sets, flat = named, {file for own in named.values() for file in own}
    pictures = [file for file in files if file not in flat]
    if asked := source.hints.input:
        pictures = [f for f in pictures if asked.lower() in markers_of(source, f)] or pictures
    kept: dict[str, list[str]] = {}
    for marker, masks in sorted(sets.items(), key=lambda item: -len(item[1])):
        if any(set(masks) <= set(other) for other in kept.values()):
            continue
        pairs = paired(source, pictures, masks)
        if marker in named:
            is_set = bool(pairs) and (2 * len(pairs) > len(masks) or len(sets) == 1)
        else:
            # With no word for it, nearly every mask must pair with what is clearly a photo.
            is_set = len(pairs) >= max(0.9 * len(masks), 0.4 * len(pictures), 3)
            is_set = is_set and median([*_flatnesses(source, [*pairs])] or [1]) < 0.7
        if is_set:
            kept[marker] = masks
    unpaired = [marker for marker in named if marker in _USUAL_FOLDERS]
    if unpaired and pictures and not kept and not source.hints.label:
        raise Doubt(
            f"{source.path} has masks, such as {named[unpaired[0]][0]}, but their names do not "
            f"lead to one picture each, such as {pictures[0]}. If it has several sets of "
            "pictures, name the folder of one with `--input`.",
            len(files),
        )
    return Pairing(pictures, kept) if kept else None
