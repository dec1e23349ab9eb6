"""From what a layout found to checked splits."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from natsort import natsorted, ns

from cnnkit.data import holding_out, layouts
from cnnkit.data.examples import Examples
from cnnkit.data.layouts.found import Found
from cnnkit.data.split import Data, Origin, Skipped, Split, places_among
from cnnkit.errors import CnnkitError, choose
from cnnkit.inputs.kinds import NOUNS
from cnnkit.spec import Classes, Input, Spec

_ORDER = ("all", "train", "validation", "test")
# A model's input, or a way to choose it for the examples that were found.
Wanted = Input | Callable[[Examples], Input | None] | None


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
        identities = [split.identities() for split in self.splits.values()]
        values, times = np.unique(np.concatenate(identities), return_counts=True)
        groups = defaultdict(list)
        for split, own in zip(self.splits.values(), identities, strict=True):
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


def _check(found: Found, source: Any, wanted: Wanted) -> Inventory:
    """Leave out what cannot be used, and number the classes."""
    parts = {name: found.parts[name] for name in _ORDER if name in found.parts}
    first = next(iter(parts.values())).examples
    noun, taken = NOUNS[first.kind], wanted(first) if callable(wanted) else wanted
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
    splits, skipped = {}, list(found.skipped)
    for name, part in parts.items():
        numbers = places_among(class_names, set(part.labels))
        labels = np.array([numbers[label] for label in part.labels], "int32")
        labels[list(failures[name])] = -1
        for row in np.flatnonzero(labels < 0).tolist():
            untrained = f"class {part.labels[row]!r} has no training {noun}"
            skipped.append(Skipped(part.examples.name(row), failures[name].get(row, untrained)))
        if (rows := np.flatnonzero(labels >= 0)).size:
            splits[name] = Split(name, part.examples, rows, labels[rows], class_names, part.masks)
    if not splits:
        last = skipped[-1]
        raise CnnkitError(f"{source} has no usable {noun}. {last.path}: {last.reason}.")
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


def load(
    source: Any,
    validation_fraction: float | None = None,
    seed: int = 0,
    class_names: Sequence[str] | None = None,
    prepare_for: Wanted = None,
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
    called = _called(source)
    checked = _check(found, called, prepare_for)
    if not checked.splits.keys() & {"train", "all"}:
        raise CnnkitError(f"{called} has no training examples, only {', '.join(checked.splits)}.")
    if labelled and len(checked.class_names) < 2:
        raise CnnkitError(
            f"{called} has the one class {checked.class_names[0]!r}, and a classifier needs two. "
            "Give the folder that has a subfolder for each class."
        )
    origin = Origin(checked.splits, validation_fraction, seed)
    train, validation, left_out = holding_out.apart(origin)
    return Data(
        train,
        validation,
        checked.splits.get("test"),
        checked.class_names,
        checked.counts(),
        checked.skipped,
        checked.duplicates(),
        left_out,
        origin,
    )


def load_for_model(source: Any, spec: Spec, encoding: str, test_is_enough: bool) -> Inventory:
    """Return a source's own splits. If its test split is enough, decode nothing else."""
    classes = spec.output if isinstance(spec.output, Classes) else None
    found = _find(source, spec.input.kind, encoding, classes is not None)
    if test_is_enough and (test := found.parts.get("test")):
        # Only the training split can say whether a class that the model lacks is a stray.
        known = places_among(classes.names, set(test.labels)) if classes else {}
        if -1 not in known.values() or test.masks:
            found = replace(found, parts={"test": test})
    # A sound is judged whole, and not from prepared stretches.
    taken = None if spec.input.kind == "audio" else getattr(spec.input, "photos", spec.input)
    return _check(found, _called(source), taken)


def _called(source: Any) -> Any:
    return "The data" if isinstance(source, tuple | list | dict) else source
