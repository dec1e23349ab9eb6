"""From what a layout found to checked splits."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from natsort import natsorted

from cnnkit import inputs, tasks
from cnnkit.data import holding_out, layouts
from cnnkit.data.examples import Examples
from cnnkit.data.inventory import Inventory
from cnnkit.data.layouts.found import Found, Hints, NoSuchColumn
from cnnkit.data.split import Data, Origin, Skipped, Split
from cnnkit.errors import CnnkitError, choose
from cnnkit.inputs import Input
from cnnkit.spec import Spec
from cnnkit.tasks import Task
from cnnkit.tasks.named_classes import NamedClasses
from cnnkit.tasks.spellings import whole_number

_ORDER = ("all", "train", "validation", "test")
# A model's input, or a way to choose it for the examples that were found.
type Wanted = Input | Callable[[Examples], Input | None] | None


def _with_names(found: Found, by_number: Mapping[str, str]) -> Found:
    """Give labels that are numbers their names. A `KeyError` has one that is not among them."""

    def named(label: Any) -> Any:
        if isinstance(label, tuple):
            return tuple(map(named, label))
        return label and (by_number.get(label) or by_number[whole_number(str(label))])

    parts = {
        split: replace(part, labels=[*map(named, part.labels)])
        for split, part in found.parts.items()
    }
    return replace(found, parts=parts, numbered={})


def _with_given_names(found: Found, names: Sequence[str]) -> Found:
    by_number = {str(number): str(name) for number, name in enumerate(names)}
    if len(set(by_number.values())) != len(names):
        raise CnnkitError("`class_names` must all differ.")
    try:
        return replace(_with_names(found, by_number), class_names=list(by_number.values()))
    except KeyError as error:
        raise CnnkitError(
            f"`class_names` names the labels 0 to {len(names) - 1}, but the data has {error}."
        ) from None


def _with_own_names(found: Found, asked: str | None) -> Found:
    """Use the source's names for its numbers, in the numbers' order."""
    if not found.numbered or (asked and not issubclass(tasks.KINDS[asked], NamedClasses)):
        return found
    by_number = {n: found.numbered[n] for n in natsorted(found.numbered)}
    cells = {label for part in found.parts.values() for label in part.labels}
    strangers = {cell: cell for cell in cells if isinstance(cell, str) and cell not in by_number}
    named = _with_names(found, by_number | strangers)
    training = next(named.parts[split] for split in _ORDER if split in named.parts).labels
    present = {name for label in set(training) for name in np.ravel(label).tolist()} - {""}
    ordered = dict.fromkeys([*by_number.values(), *natsorted(present)])
    return replace(named, class_names=[name for name in ordered if name in present])


def _task_of(found: Found, asked: str | None, labels: list[Any], identities: np.ndarray) -> Task:
    name = asked or found.task
    kind = tasks.KINDS[name] if name else tasks.suiting(labels, identities)
    return kind.for_labels(labels, found.class_names).called(found.heading)


def _check(found: Found, called: Any, asked: str | None, wanted: Wanted) -> Inventory:
    """Leave out what cannot be used, and turn the labels into targets."""
    parts = {name: found.parts[name] for name in _ORDER if name in found.parts}
    first = next(iter(parts.values())).examples
    input_spec = wanted(first) if callable(wanted) else wanted
    failures = {name: part.examples.unreadable(input_spec) for name, part in parts.items()}
    # The training examples define the task, so that no other split can shift a class's number.
    labels, identities = [], []
    for name in [name for name in parts if name in ("all", "train")] or parts:
        rows = [row for row in range(len(parts[name].labels)) if row not in failures[name]]
        labels += [parts[name].labels[row] for row in rows]
        identities.append(parts[name].examples.identities[rows])
    task = _task_of(found, asked, labels, np.concatenate(identities))
    splits, skipped = {}, list(found.skipped)
    for name, part in parts.items():
        column, refusals = task.column(part.labels, part.examples.identities)
        refusals |= failures[name]
        skipped += [
            Skipped(part.examples.name(r), why) for r, why in sorted(refusals.items()) if why
        ]
        if (usable := np.setdiff1d(np.arange(len(column)), list(refusals))).size:
            splits[name] = Split(name, part.examples, usable, task, column)
    if not splits:
        last = skipped[-1]
        raise CnnkitError(f"{called} has no usable {first.noun}. {last.path}: {last.reason}.")
    return Inventory(splits, task, skipped, found)


def _find(source: Any, kind: str | None, encoding: str, labelled: bool, hints: Hints) -> Found:
    if kind is not None:
        choose("kind", kind, inputs.KINDS)
    wanted = hints.task and tasks.named(hints.task)
    found = layouts.find(source, kind, encoding, labelled, hints)
    # Names and cells can be read in several ways, and files of masks in one.
    if wanted and wanted.rank != (own := tasks.KINDS[found.task or "classes"]).rank:
        raise CnnkitError(
            f"{_called(source)} has {own.description}, and the task {wanted.kind!r} needs "
            f"{wanted.description}."
        )
    first = next(found.parts[split] for split in _ORDER if split in found.parts).examples
    for part in found.parts.values():
        part.examples.require(kind or first.kind)
        part.examples.scaled_as(first)
    return found


def inventory(
    source: Any, encoding: str = "utf-8", hints: Hints | None = None, prepare_for: Wanted = None
) -> Inventory:
    """Return what a source holds, even if it is not enough to train on."""
    hints = hints or Hints()
    found = _with_own_names(_find(source, None, encoding, True, hints), hints.task)
    return _check(found, _called(source), hints.task, prepare_for)


def load(
    source: Any,
    validation_fraction: float | None = None,
    seed: int = 0,
    class_names: Sequence[str] | None = None,
    prepare_for: Wanted = None,
    encoding: str = "utf-8",
    kind: str | None = None,
    labelled: bool = True,
    input: str | None = None,
    label: str | None = None,
    task: str | None = None,
) -> Data:
    """Find, check and split labelled pictures, sounds or sentences.

    Args:
        source: "digits", "tfds:NAME", a path, or what is in memory: (examples, labels), a
            `tf.data.Dataset` of those, a (train, test) pair of either, or a dict of them by split.
        validation_fraction: The share of each class that is held out if the source has no
            validation split. By default a tenth, but no more than about 5,000 examples.
        seed: Fixes that cut.
        class_names: Names for a source whose labels are the numbers from 0.
        prepare_for: A model's `spec.input`. Files are then checked and prepared in one decoding.
        encoding: Of text files and tables.
        kind: "image", "audio" or "text". By default the source decides.
        labelled: False takes every file under a folder, for a model that needs no classes.
        input: A table's column of files or texts, by its heading or its number from 1. Several
            columns of text are named with commas between them.
        label: Likewise for its labels, or its columns of 0s and 1s. It may also be "folder",
            "subfolder", "filename", or the folder of one set of masks.
        task: "classes", "labels", "number" or "mask". By default the labels show which.

    >>> data = cnnkit.data.load("digits")
    >>> len(data.train), len(data.validation), len(data.test)
    (9000, 1000, 2000)
    """
    if validation_fraction is not None and not 0 <= validation_fraction < 1:
        raise CnnkitError(
            f"`validation_fraction` must be from 0 to below 1; got {validation_fraction}."
        )
    hints = Hints(input, label, task)
    found = _find(source, kind, encoding, labelled, hints)
    found = (
        _with_own_names(found, task)
        if class_names is None
        else _with_given_names(found, class_names)
    )
    called = _called(source)
    checked = _check(found, called, task, prepare_for)
    if not checked.splits.keys() & {"train", "all"}:
        raise CnnkitError(f"{called} has no training examples, only {', '.join(checked.splits)}.")
    if labelled and (shortfall := checked.task.shortfall()):
        raise CnnkitError(f"{called} {shortfall}")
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
        hints.columns,
        list(checked.decisions()),
        _where(source, encoding),
    )


def _where(source: Any, encoding: str) -> dict[str, str] | None:
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    return {"data": str(path.resolve() if path.exists() else source), "encoding": encoding}


def hints_for(spec: Spec, input: str | None, label: str | None, task: str | None) -> Hints:
    """A model that exists decides the task for which its data is read."""
    if task not in (None, spec.output.kind):
        raise CnnkitError(f"`task` is {task!r}, but the model gives {spec.output.description}.")
    return Hints(input, label, spec.output.kind if spec.output.is_labelled else None)


def require_no_hints(data: Data, hints: Hints) -> None:
    if hints.columns or hints.task not in (None, data.train.task.kind):
        raise CnnkitError("The data is loaded. Give `input`, `label` and `task` to `load`.")


def with_remembered_columns[T](read: Callable[[Hints], T], hints: Hints, spec: Spec) -> T:
    """Read a source by the columns that a model was trained on, if it has them."""
    if (remembered := replace(hints, **{**spec.columns, **hints.columns})) != hints:
        with suppress(NoSuchColumn):
            return read(remembered)
    return read(hints)


def load_for_model(
    source: Any, spec: Spec, encoding: str, hints: Hints, test_is_enough: bool
) -> Inventory:
    """Return a source's own splits. If its test split is enough, decode nothing else."""
    task, read = (
        spec.output,
        partial(_find, source, spec.input.kind, encoding, spec.output.is_labelled),
    )
    found = with_remembered_columns(read, hints, spec)
    # A model that was trained on the bare numbers goes on with them.
    if not all(task.knows(part.labels) for part in found.parts.values()):
        found = _with_own_names(found, hints.task)
    test = found.parts.get("test")
    # Only the training split can say whether a class that the model lacks is a stray.
    if test_is_enough and test and task.knows(test.labels):
        found = replace(found, parts={"test": test})
    if task.is_labelled and all(task.knows(part.labels) for part in found.parts.values()):
        found = replace(found, class_names=found.class_names or task.names)
    # A sound is judged whole, and not from prepared stretches.
    input_spec = spec.input.stored.as_image()
    return _check(found, _called(source), hints.task, input_spec)


def _called(source: Any) -> Any:
    return source if isinstance(source, str | Path) else "The data"
