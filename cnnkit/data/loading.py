"""From what a layout found to checked splits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from natsort import natsorted, ns

from cnnkit.data import layouts
from cnnkit.data.layouts.found import Found
from cnnkit.data.split import Data, Skipped, Split
from cnnkit.errors import CnnkitError, choose
from cnnkit.inputs.kinds import NOUNS
from cnnkit.spec import Input

VALIDATION_FRACTION = 0.1
MOST_VALIDATION = 5000
_ORDER = ("all", "train", "validation", "test")


@dataclass(frozen=True)
class Inventory:
    """A source's usable pictures, in its own splits."""

    splits: dict[str, Split]
    class_names: list[str]
    skipped: list[Skipped]

    def counts(self) -> dict[str, dict[str, int]]:
        def tally(split: Split) -> np.ndarray:
            if split.masks:
                return split.masks.shown[split.rows].sum(0)
            return np.bincount(split.labels, minlength=len(self.class_names))

        return {
            name: dict(zip(self.class_names, tally(split).tolist(), strict=True))
            for name, split in self.splits.items()
        }

    def duplicates(self) -> list[list[str]]:
        digests = [split.examples.digests[split.rows] for split in self.splits.values()]
        values, times = np.unique(np.concatenate(digests), return_counts=True)
        groups = defaultdict(list)
        for split, own in zip(self.splits.values(), digests, strict=True):
            for place in np.flatnonzero(np.isin(own, values[times > 1])):
                groups[own[place]].append(split.examples.name(split.rows[place]))
        return list(groups.values())


def _renamed(found: Found, names: Sequence[str]) -> Found:
    by_number = {str(number): str(name) for number, name in enumerate(names)}
    if len(set(by_number.values())) != len(names):
        raise CnnkitError("`class_names` must all differ.")
    try:
        parts = {
            split: replace(part, labels=[by_number[label] for label in part.labels])
            for split, part in found.parts.items()
        }
    except KeyError as error:
        raise CnnkitError(
            f"`class_names` names the labels 0 to {len(names) - 1}, but the data has {error}."
        ) from None
    return replace(found, parts=parts, class_names=list(by_number.values()))


def _check(found: Found, source: Any, taken: Input | None) -> Inventory:
    """Leave out what cannot be used, and number the classes."""
    parts = {name: found.parts[name] for name in _ORDER if name in found.parts}
    noun = NOUNS[next(iter(parts.values())).examples.kind]
    failures = {name: part.examples.unreadable(taken) for name, part in parts.items()}
    # The training pictures define the classes, so that no other tree can shift their numbers.
    defining = [name for name in parts if name in ("all", "train")] or list(parts)
    seen = {
        label
        for name in defining
        for row, label in enumerate(parts[name].labels)
        if row not in failures[name]
    }
    class_names = list(found.class_names or natsorted(sorted(seen), alg=ns.IGNORECASE))
    places = {name.casefold(): place for place, name in enumerate(class_names) if len(name) > 1}
    places |= {name: place for place, name in enumerate(class_names)}
    splits, skipped = {}, list(found.skipped)
    for name, part in parts.items():
        numbers = {
            label: places.get(label, places.get(label.casefold() if len(label) > 1 else label, -1))
            for label in set(part.labels)
        }
        labels = np.array([numbers[label] for label in part.labels], "int32")
        labels[list(failures[name])] = -1
        for row in np.flatnonzero(labels < 0).tolist():
            untrained = f"class {part.labels[row]!r} has no training {noun}"
            skipped.append(Skipped(part.examples.name(row), failures[name].get(row, untrained)))
        if (rows := np.flatnonzero(labels >= 0)).size:
            splits[name] = Split(name, part.examples, rows, labels[rows], class_names, part.masks)
    if not splits:
        first = skipped[-1]
        raise CnnkitError(f"{source} has no usable {noun}. {first.path}: {first.reason}.")
    return Inventory(splits, class_names, skipped)


def _find(source: Any, kind: str | None, encoding: str, labelled: bool) -> Found:
    if kind is not None:
        choose("kind", kind, NOUNS)
    found = layouts.find(source, kind, encoding, labelled)
    for part in found.parts.values():
        part.examples.require(kind or part.examples.kind)
    return found


def inventory(source: Any, encoding: str = "utf-8") -> Inventory:
    """Return what a source holds, even if it is not enough to train on."""
    return _check(layouts.find(source, encoding=encoding), source, None)


def cut_validation(whole: Split, fraction: float, seed: int) -> tuple[Split, Split | None]:
    """Hold out a share of each class. Copies of one picture stay together."""
    _, first, group_of = np.unique(
        whole.examples.digests[whole.rows], return_index=True, return_inverse=True
    )
    # Groups are in the order of their hashes, so renaming files does not move the split.
    shuffled = np.random.default_rng(seed).permutation(len(first))
    labels = whole.labels[first][shuffled]
    order = np.argsort(labels, kind="stable")
    held = np.zeros(len(first), bool)
    for groups in np.split(shuffled[order], np.flatnonzero(np.diff(labels[order])) + 1):
        held[groups[: min(max(1, round(fraction * len(groups))), len(groups) - 1)]] = fraction > 0
    chosen = held[group_of]
    validation = whole.subset(chosen, "validation") if chosen.any() else None
    return whole.subset(~chosen, "train"), validation


def load(
    source: Any,
    validation_fraction: float | None = None,
    seed: int = 0,
    class_names: Sequence[str] | None = None,
    prepare_for: Input | None = None,
    encoding: str = "utf-8",
    kind: str | None = None,
    labelled: bool = True,
) -> Data:
    """Find, check and split labelled pictures, sounds or sentences.

    Args:
        source: "digits", "tfds:NAME", a path, or what is in memory: (images, labels),
            (sentences, labels), a (train, test) pair of those, or a dict of them by split.
        validation_fraction: The share of each class that is held out if the source has no
            validation split. By default a tenth, but no more than about 5,000 examples.
        seed: Fixes that cut.
        class_names: Names for a source whose labels are the numbers from 0.
        prepare_for: A model's `spec.input`. Files are then checked and prepared in one decoding.
        encoding: Of text files and tables.
        kind: "image", "audio" or "text". By default the files decide; a table with no headings is
            read as sentences only if this says so.
        labelled: False takes every file under a folder, for a model that needs no classes.

    >>> data = cnnkit.data.load("digits")
    >>> len(data.train), len(data.validation), len(data.test)
    (9000, 1000, 2000)
    """
    if validation_fraction is not None and not 0 <= validation_fraction < 1:
        raise CnnkitError(
            f"`validation_fraction` must be from 0 to below 1; got {validation_fraction}."
        )
    found = _find(source, kind, encoding, labelled)
    found = found if class_names is None else _renamed(found, class_names)
    called = "The data" if isinstance(source, tuple | list | dict) else source
    checked = _check(found, called, prepare_for)
    whole = checked.splits.get("train") or checked.splits.get("all")
    if whole is None:
        raise CnnkitError(f"{called} has no training examples, only {', '.join(checked.splits)}.")
    if labelled and len(checked.class_names) < 2:
        raise CnnkitError(
            f"{called} has the one class {checked.class_names[0]!r}, and a classifier needs two. "
            "Give the folder that has a subfolder for each class."
        )
    train, validation = replace(whole, name="train"), checked.splits.get("validation")
    if validation is None:
        if validation_fraction is None:
            validation_fraction = min(VALIDATION_FRACTION, MOST_VALIDATION / len(whole))
        train, validation = cut_validation(whole, validation_fraction, seed)
    return Data(
        train,
        validation,
        checked.splits.get("test"),
        checked.class_names,
        checked.counts(),
        checked.skipped,
        checked.duplicates(),
    )


def load_for_testing(source: Any, taken: Input, encoding: str, labelled: bool) -> Inventory:
    """Return a source's test split, or all of it if it has none, and decode nothing else."""
    found = _find(source, taken.kind, encoding, labelled)
    if "test" in found.parts:
        found = replace(found, parts={"test": found.parts["test"]})
    return _check(found, source, getattr(taken, "photos", taken))
