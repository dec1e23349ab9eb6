"""Pictures and sounds in files."""

from collections.abc import Collection

from cnnkit.data import names
from cnnkit.data.example_files import ExampleFiles
from cnnkit.data.layouts import labelled_files, mask_pairs, masks
from cnnkit.data.layouts.found import (
    BY_FILE_NAME,
    BY_FOLDER,
    BY_SUBFOLDER,
    Doubt,
    Entry,
    Found,
    Part,
)
from cnnkit.data.layouts.source import Source
from cnnkit.data.listing import PICTURE, SOUND
from cnnkit.tasks import Mask


def _labelled(source: Source, kind: str, excluded: Collection[str] = ()) -> Found | None:
    def files(split: str, entries: list[Entry]) -> ExampleFiles:
        part = f"{source.path.name}:{split}" if source.is_one_file else split
        return ExampleFiles(source.root, [entry.value for entry in entries], part, kind)

    return labelled_files.read(source, kind, files, excluded)


def read_sounds(source: Source) -> Found | None:
    return _labelled(source, SOUND)


def read_pictures(source: Source) -> Found | None:
    hints = source.hints
    pairing = (
        None if hints.label in (BY_FOLDER, BY_SUBFOLDER, BY_FILE_NAME) else mask_pairs.find(source)
    )
    if pairing is None:
        return _labelled(source, PICTURE)
    if hints.task not in (None, Mask.kind) or not pairing.suits(hints):
        # Plain pictures that only looked like masks may be a class.
        own = _labelled(source, PICTURE, pairing.all_masks if pairing.is_named else ())
        has_classes = own and (
            own.task is None or len(set(next(iter(own.parts.values())).labels)) > 1
        )
        return own if has_classes or not pairing.suits(hints) else masks.read(source, pairing)
    if hints.task is None and hints.label is None:
        _require_no_other_labels(source, pairing)
    return masks.read(source, pairing)


def _require_no_other_labels(source: Source, pairing: mask_pairs.Pairing) -> None:
    try:
        other = _labelled(source, PICTURE, pairing.all_masks) if source.tables else None
    except Doubt:
        return
    if other and other.task is None and 2 * other.size > len(pairing.all_masks):
        raise Doubt(
            f"{source.path} has masks, and also {other.layout}. Give `--task mask` for the masks, "
            f"or `--label {other.columns['label']}` for the table.",
            len(source.listing.of(PICTURE)),
        )


def read_unlabelled(source: Source) -> Found | None:
    """Take every picture, or every sound, whatever its folder is called."""
    kinds = (source.kind,) if source.kind in (PICTURE, SOUND) else (PICTURE, SOUND)
    kind = max(kinds, key=lambda kind: len(source.listing.of(kind)))
    if source.is_one_file or not (files := source.listing.of(kind)):
        return None
    part = Part(ExampleFiles(source.root, files, names.UNLABELLED, kind), [""] * len(files))
    return Found({"all": part}, f"{part.examples.noun} with no labels", {*files}, task="vector")
