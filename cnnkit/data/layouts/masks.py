"""Pictures that have a mask each."""

import numpy as np

from cnnkit.data import mask_classes
from cnnkit.data.example_files import ExampleFiles, in_parallel
from cnnkit.data.layouts import file_tables, gathering, mask_pairs, places
from cnnkit.data.layouts.found import Entry, Found, Part
from cnnkit.data.layouts.source import Source
from cnnkit.data.listing import PICTURE
from cnnkit.data.mask_files import MaskFiles, Survey, survey
from cnnkit.data.split import Skipped
from cnnkit.errors import CnnkitError
from cnnkit.inputs.convert import upright_size


def _surveys(source: Source, pairs: dict[str, str], found: Found) -> dict[str, Survey]:
    """Look at each mask, and name those that cannot be used."""

    def look(picture: str) -> Survey | str:
        try:
            own = survey(source.root / pairs[picture])
        except CnnkitError as error:
            return str(error)
        height, width = upright_size(source.root / picture) or own.shape
        if abs(width / height / (own.shape[1] / own.shape[0]) - 1) > 0.05:
            return "its proportions are not those of its picture, when that is upright"
        return own

    seen = dict(zip(pairs.values(), in_parallel(look, [*pairs]), strict=True))
    usable = {mask: own for mask, own in seen.items() if isinstance(own, Survey)}
    seen |= mask_classes.strangers(usable)
    found.skipped += [Skipped(mask, own) for mask, own in seen.items() if isinstance(own, str)]
    return {mask: own for mask, own in seen.items() if isinstance(own, Survey)}


def _entries(
    source: Source, pairing: mask_pairs.Pairing, pairs: dict[str, str], found: Found
) -> list[Entry]:
    """Return an entry for each picture, with its mask as its label."""
    tables = file_tables.read(source, PICTURE, pairing.all_masks)
    tables = [own for own in tables if any(entry.split for entry in own.entries)]
    found.files |= {own.file for own in tables}
    listed, named = file_tables.splits_by_file(tables), places.splits_in_names(pairing.pictures)

    def own_split(picture: str) -> str | None:
        by_folder = (source.place_of(file).split for file in (picture, pairs.get(picture, picture)))
        return next(filter(None, by_folder), named.get(picture))

    return [
        Entry(picture, pairs.get(picture, ""), split, picture)
        for picture in pairing.pictures
        for split in listed.get(picture) or [own_split(picture)]
    ]


def read(source: Source, pairing: mask_pairs.Pairing) -> Found:
    marker = pairing.chosen(source)
    pairs = mask_pairs.paired(source, pairing.pictures, pairing.sets[marker])
    picture, mask = next(iter(pairs.items()))
    layout = f"pictures with masks, such as {picture} with {mask}"
    found = Found({}, layout, {*pairs, *pairs.values()}, task="mask", columns={"label": marker})
    found.unplaced += [
        Skipped(mask, "it has no picture")
        for mask in pairing.sets[marker]
        if mask not in found.files
    ]
    groups = gathering.by_split(_entries(source, pairing, pairs, found), found, are_files=True)
    entries = [entry for group in groups.values() for entry in group]
    found.unplaced += [
        Skipped(entry.value, "it has no mask") for entry in entries if not entry.label
    ]
    surveys = _surveys(source, {e.value: e.label for e in entries if e.label}, found)
    if not surveys:
        last = [*found.unplaced, *found.skipped][-1]
        raise CnnkitError(f"{source.path} has no picture with a mask. {last.path}: {last.reason}.")
    classes = mask_classes.decide([*surveys.values()], source.name_lists(found.files), source.path)
    found.class_names, found.notes = classes.names, [*found.notes, *classes.notes]
    if classes.list_file:  # Each split may have a copy of it.
        name = classes.list_file.rpartition("/")[2]
        found.files |= {file for file in source.listing.kinds if file.rpartition("/")[2] == name}
    for split, group in groups.items():
        if usable := [entry for entry in group if entry.label in surveys]:
            shown = np.array([classes.shown_in(surveys[entry.label]) for entry in usable])
            found.parts[split] = Part(
                ExampleFiles(source.root, [entry.value for entry in usable], split),
                MaskFiles(source.root, [e.label for e in usable], split, classes.coding, shown),
            )
    return found
