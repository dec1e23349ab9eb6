"""Making sure that a reading leaves no file unexplained, and saying why there is no reading."""

import re

from cnnkit.data import listing, names
from cnnkit.data.layouts.found import Found, NoSuchColumn, is_notable
from cnnkit.data.layouts.source import Source
from cnnkit.data.split import Skipped
from cnnkit.data.tables import name_lists
from cnnkit.errors import CnnkitError
from cnnkit.inputs import KINDS

CHOICES = (
    "Give `digits`, `tfds:NAME`, a folder with a subfolder for each class, a table of files, texts "
    "or pixels and their labels, a folder of pictures and masks, a folder of idx, CIFAR or USPS "
    "files, or a .npz file."
)
_UNPACK = "it is an archive, so unpack it"
_ADVICE = {
    **dict.fromkeys((".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".7z", ".rar"), _UNPACK),
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".parquet", ".arrow", ".mat"), "save it as CSV"),
    **dict.fromkeys((".pkl", ".pickle", ".p", ".pt"), "it is a pickle, which could run code"),
}


def _is_a_note(source: Source, file: str, found: Found) -> bool:
    """A text file beside pictures is a note, unless its name is that of a list."""
    if names.suffix_of(file) in listing.NOTE_SUFFIXES:
        return True
    is_a_list = names.split_in(names.stem_of(file)) or name_lists.is_named_as_one(file)
    return found.kind != listing.TEXT and not is_a_list and names.suffix_of(file) in ("", ".txt")


def _reason(source: Source, file: str, found: Found) -> str | None:
    """Say why a file is not used, or return None for known clutter."""
    kind = source.listing.kinds[file]
    if kind == listing.CLUTTER or file in source.sidecars:
        return None
    if kind == listing.TEXT and _is_a_note(source, file, found):
        return None
    if file in source.unreadable and kind == listing.TABLE:
        return str(source.unreadable[file]).rstrip(".")
    if kind == listing.OTHER:
        advice = _ADVICE.get(names.suffix_of(file))
        return f"cnnkit does not read such a file{f'; {advice}' if advice else ''}"
    if kind in (listing.PICTURE, listing.SOUND) and kind != found.kind:
        return f"the examples are {KINDS[found.kind].noun}"
    return "it is no part of this layout"


def name_numbers(source: Source, found: Found) -> None:
    """Give labels that are numbers the names that a list in the source has for them."""
    if found.class_names or found.numbered or found.task not in (None, "classes"):
        return
    cells = {label for part in found.parts.values() for label in part.labels}
    if not all(isinstance(cell, str) and re.fullmatch(r"\d{1,9}(\.0+)?|", cell) for cell in cells):
        return
    numbers = {cell: int(float(cell)) for cell in cells if cell}
    for own in source.name_lists(found.files):
        if named := own.by_number(set(numbers.values())):
            ordered = sorted(numbers, key=numbers.__getitem__)
            found.numbered = {cell: named[numbers[cell]] for cell in ordered}
            found.files.add(own.file)
            found.notes.append(f"The classes have their names from {own.file}.")
            return


def settle(source: Source, found: Found) -> None:
    """Name every file that the reading leaves over. Refuse it if they make it doubtful."""
    for file, error in source.unreadable.items():
        # It may hold the labels, or keep the test split apart.
        is_table = source.listing.kinds[file] == listing.TABLE
        is_needed = names.split_in(names.stem_of(file)) or (
            is_table and name_lists.is_named_as_one(file)
        )
        if is_needed and file not in found.files and names.suffix_of(file) != ".json":
            raise error
    unplaced = found.unplaced
    if is_notable(len(unplaced), found.size + len(unplaced)) and not source.hints.label:
        raise CnnkitError(
            f"{source.path} reads as {found.layout}, but that leaves out {len(unplaced):,} of its "
            f"{found.size + len(unplaced):,} examples, such as {unplaced[0].path}: "
            f"{unplaced[0].reason}. To go on without them, give `--label {found.columns['label']}`."
        )
    found.skipped += unplaced
    explained = found.files | {item.path for item in found.skipped}
    found.clutter = source.listing.hidden
    for file in source.listing.kinds:
        if file not in explained:
            if reason := _reason(source, file, found):
                found.skipped.append(Skipped(file, reason))
            else:
                found.clutter += 1
    found.skipped += [Skipped(*item) for item in source.listing.empty_folders.items()]


def no_reading(source: Source) -> CnnkitError:
    """Return the error for a source of which no reader could make anything."""
    tables = [table for table in source.tables.values() if table.is_marked or source.is_one_file]
    others = source.listing.of(listing.OTHER)
    for file, error in source.unreadable.items():
        if file not in others and (source.listing.kinds[file] == listing.TABLE or not tables):
            return error
    if source.hints.columns:
        asked = " and ".join(f"`--{role} {name}`" for role, name in source.hints.columns.items())
        if not tables:
            return NoSuchColumn(f"{source.path} has no table, so it has no column for {asked}.")
        return NoSuchColumn(
            f"{tables[0].path} has no columns to go with {asked}. {tables[0].in_words()}"
        )
    for table in tables:
        if missing := [column for column in table.columns if column.holds_file_names]:
            return CnnkitError(
                f"{table.path} names files, such as {missing[0].sample[0][:100]}, but none of them "
                f"is in {source.root}. Give the folder that holds both the table and the files."
            )
    if tables:
        return CnnkitError(
            f"{tables[0].path} has no row with both an example and a label. {tables[0].in_words()} "
            "Name them with `--input` and `--label`."
        )
    hint = next((f for f in others if names.suffix_of(f) in _ADVICE), None)
    advice = f"As for {hint}, {_ADVICE[names.suffix_of(hint)]}. " if hint else ""
    return CnnkitError(
        f"{source.path} holds no labelled examples that cnnkit recognises. {advice}{CHOICES}"
    )
