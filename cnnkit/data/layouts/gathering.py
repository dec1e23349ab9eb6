"""From a reader's entries to the parts of a data set."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cnnkit.data import names
from cnnkit.data.examples import Examples
from cnnkit.data.layouts.found import Entry, Found, Part
from cnnkit.data.layouts.listed import Listed
from cnnkit.data.split import Skipped
from cnnkit.tasks import Labels
from cnnkit.tasks.spellings import commonest_spellings

SET_ASIDE = "no label, so it is set aside"
# Contests fill their test split's column of labels with one of these.
_PLACEHOLDERS = {"-1", "-1.0", "unknown", "none", "na", "0", "0.0"}

# Given a split's name and its entries, returns their examples.
type ExamplesOf = Callable[[str, list[Entry]], Examples]


def _is_unlabelled(entries: Sequence[Entry], training_labels: set[Any]) -> bool:
    labels = {entry.label for entry in entries if entry.label}
    is_placeholder = len(labels) == 1 and labels.isdisjoint(training_labels)
    return not labels or (is_placeholder and str(*labels).lower() in _PLACEHOLDERS)


def _set_aside(entries: Sequence[Entry], are_files: bool) -> list[Skipped]:
    if are_files:
        return [Skipped(entry.value, f"it has {SET_ASIDE}") for entry in entries]
    counts = Counter(entry.file for entry in entries)
    return [Skipped(file, f"each of {n:,} rows has {SET_ASIDE}") for file, n in counts.items()]


def _named(entry: Entry, are_files: bool, fault: str) -> Skipped:
    subject = "it" if entry.line is None else f"line {entry.line}"
    if are_files and entry.line is not None:
        subject += f" of {entry.file}"
    return Skipped(entry.value if are_files else entry.file, f"{subject} {fault}")


def by_split(entries: Sequence[Entry], found: Found, are_files: bool) -> dict[str, list[Entry]]:
    """Sort entries into splits, and tell `found` of those that have none or are unlabelled."""
    groups: dict[Any, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.split].append(entry)
    training = {entry.label for entry in groups.get(names.TRAIN) or groups.get(None) or []}
    for split in [split for split in groups if split not in (None, names.TRAIN)]:
        if split == names.UNLABELLED or _is_unlabelled(groups[split], training):
            found.skipped += _set_aside(groups.pop(split), are_files)
    groups = names.with_evaluation_placed(groups)
    if names.EVALUATION in groups:
        groups[names.TEST] += groups.pop(names.EVALUATION)
    rest = groups.pop(None, [])
    if any(entry.label for entry in groups.get(names.TRAIN, ())):
        found.unplaced += [_named(entry, are_files, "is in no split") for entry in rest]
    elif rest:
        found.unplaced += [
            _named(e, are_files, "has no label") for e in groups.pop(names.TRAIN, ())
        ]
        groups[names.TRAIN if groups else "all"] = rest
    return groups


def gather(
    found: Found,
    entries: Sequence[Entry],
    examples_of: ExamplesOf,
    are_files: bool,
    task: str | None = None,
) -> Found | None:
    """Fill in a reading's parts, and return it unless it has none."""
    groups = by_split(entries, found, are_files)
    cells = [e.label for group in groups.values() for e in group if e.line is not None]
    # Where an example may have several labels, an empty cell says that it has none.
    may_be_empty = task == Labels.kind or (task is None and Labels.suits(cells, np.zeros(0)))
    spellings = commonest_spellings([cell for cell in cells if isinstance(cell, str)])
    found.merged = {given: taken for given, taken in spellings.items() if given != taken}
    for split, group in groups.items():
        kept = []
        for entry in group:
            if entry.label != "" or (may_be_empty and entry.line is not None):
                kept.append(entry)
            else:
                left_out = found.unplaced if entry.line is None else found.skipped
                left_out.append(_named(entry, are_files, "has no label"))
        if any(entry.label for entry in kept):
            labels = [found.merged.get(entry.label, entry.label) for entry in kept]
            found.parts[split] = Part(examples_of(split, kept), labels)
    return found if found.parts else None


def of_tables(labelled: Sequence[Listed], tables: Sequence[Listed], what: str) -> Found:
    """Start a reading whose labels are in tables. `what` says what their rows are."""
    files = [own.file for own in labelled]
    layout = f"{'a table' if len(files) == 1 else 'tables'} of {what} ({names.some(files)})"
    first = labelled[0]
    found = Found({}, layout, {own.file for own in tables}, task=None, columns=first.columns)
    found.skipped = [item for own in tables for item in own.skipped]
    if twin := first.labels.spelled_out:
        found.numbered = dict(zip(first.labels.columns[0].cells, twin.cells, strict=True))
        found.notes.append(f"The classes have their names from the column {twin.heading!r}.")
    return found
