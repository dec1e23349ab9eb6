"""A loaded data set and its splits."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cnnkit import progress
from cnnkit.data.examples import Examples
from cnnkit.data.names import some, without_numbers
from cnnkit.errors import CnnkitError, choose
from cnnkit.inputs import Input, TextInput
from cnnkit.optional import tf
from cnnkit.statistics import spread_rows
from cnnkit.tasks import Classes, Task, Vector

_MOST_SKIPS_SHOWN, _MOST_WITH_ONE_REASON = 30, 8


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """Examples for one purpose, with their targets. `cnnkit.data.pipeline` makes them batches.

    Attributes:
        name: "train", "validation" or "test".
        rows: Which of `examples` belong to this split, in rising order.
        task: What the targets are.
        column: A target for each of `examples`.

    >>> test = cnnkit.data.load("digits").test
    >>> len(test), test.labels.shape
    (2000, (2000,))
    """

    name: str
    examples: Examples
    rows: np.ndarray
    task: Task
    column: Any

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return (
            f"<Split {self.name}: {len(self)} {self.examples.noun}, with {self.task.description}>"
        )

    @property
    def targets(self) -> np.ndarray:
        """For each example: its class's place in `class_names`, a flag for each, or its number."""
        return self.column[self.rows]

    labels = targets

    @property
    def class_names(self) -> list[str]:
        return list(self.task.names)

    def names(self) -> list[str]:
        """Return each example's path relative to the data, or its place in its array."""
        return [self.examples.name(row) for row in self.rows]

    def identities(self) -> np.ndarray:
        """Return a number for each example, equal for the same pixels, samples or words."""
        return self.examples.identities[self.rows]

    def among(self, identities: np.ndarray | None) -> np.ndarray:
        """Say for each example whether it is one of these."""
        if identities is None:
            return np.zeros(len(self), bool)
        return np.isin(self.identities(), identities)

    def subset(self, chosen: np.ndarray, name: str | None = None) -> Split:
        """Return the examples that a mask, or a rising list of places, picks."""
        return replace(self, name=name or self.name, rows=self.rows[chosen])

    def sample(self, most: int) -> Split:
        """Return up to `most` examples, evenly spaced."""
        return self.subset(spread_rows(len(self), most))

    def of_classes(self, names: Sequence[str], name: str | None = None) -> Split:
        """Return the examples of some classes, as a split that has only those."""
        if (classes := self.task.class_numbers(self.column)) is None:
            raise CnnkitError(f"This split has {self.task.description}, and not one class.")
        numbers = {name: number for number, name in enumerate(self.class_names)}
        renumbered = np.full(len(numbers), -1, "int32")
        renumbered[[choose("class", name, numbers) for name in names]] = range(len(names))
        kept = self.subset(renumbered[self.targets] >= 0, name)
        return replace(kept, task=Classes(tuple(names)), column=renumbered[classes])

    def with_vectors(self, vectors: Any) -> Split:
        """Return this split with a row of numbers as each example's target."""
        array = np.asarray(vectors, "float32")
        if array.ndim != 2 or len(array) != len(self) or not np.isfinite(array).all():
            raise CnnkitError(f"`vectors` must be {len(self)} rows of numbers; got {array.shape}.")
        column = np.zeros((len(self.column), array.shape[1]), "float32")
        column[self.rows] = array
        return replace(self, task=Vector(array.shape[1]), column=column)

    def pixels(self) -> Iterator[np.ndarray]:
        """Yield the pictures in order, as they are: singly, or in batches if they have one size."""
        return self.examples.originals(self.rows)

    def texts(self) -> list[str]:
        return [text.decode() for batch in self.prepared(TextInput()) for text in batch]

    def prepared(self, input_spec: Input) -> Iterator[np.ndarray]:
        """Yield the examples in order, in batches as prepared for a model's `spec.input`."""
        store = self.examples.prepared(input_spec)
        step = min(max((1 << 22) // math.prod(input_spec.canvas), 1), 256)
        for start in range(0, len(self), step):
            yield store.gather(tf.constant(self.rows[start : start + step])).numpy()


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


def skipped_in_words(skipped: Sequence[Skipped]) -> Iterator[str]:
    """Name what was left out. Many with one reason are summed up."""
    groups = defaultdict(list)
    for item in skipped:
        groups[without_numbers(item.reason.replace(item.path, ""))].append(item)
    lines = []
    for group in sorted(groups.values(), key=len, reverse=True):
        if len(group) <= _MOST_WITH_ONE_REASON:
            lines += [f"Skipped {item.path}: {item.reason}" for item in group]
        else:
            paths = some([*dict.fromkeys(item.path for item in group)], 3, 200)
            lines.append(f"Skipped {len(group):,} ({paths}). For the first, {group[0].reason}")
    yield from lines[:_MOST_SKIPS_SHOWN]
    if len(skipped) > len(lines[:_MOST_SKIPS_SHOWN]):
        yield f"Skipped {len(skipped):,} in all; `cnnkit inspect --json` lists them."


def note_skipped(skipped: Sequence[Skipped]) -> None:
    for line in skipped_in_words(skipped):
        progress.note(line)


@dataclass(frozen=True)
class Origin:
    """A source's own splits, and how `load` was asked to cut a validation split from them."""

    splits: dict[str, Split]
    fraction: float | None
    seed: int


@dataclass(frozen=True, eq=False)
class Data:
    """What `cnnkit.data.load` found.

    Attributes:
        validation: The source's own, or one cut from the training pictures. None if there are
            too few to spare any.
        test: None if the source has none.
        counts: The usable pictures in each class, by the source's own splits ("all" if none).
        skipped: What was left out, and why.
        duplicates: Groups of examples with the same pixels, samples or words.
        left_out: Sound examples that a split does without, so that no figure is flattered: by
            the reason, their names.
        columns: The `input` and the `label` that `load` was given.
        notes: Sentences that say how the source was read: its layout, columns and merged labels.
        source: The `data` and the `encoding` that would read it again. None if it was in memory.

    >>> cnnkit.data.load("digits").counts["train"]["7"]
    1000
    """

    train: Split
    validation: Split | None
    test: Split | None
    class_names: list[str]
    counts: dict[str, dict[str, int]] = field(repr=False)
    skipped: list[Skipped] = field(repr=False)
    duplicates: list[list[str]] = field(repr=False)
    left_out: dict[str, list[str]] = field(default_factory=dict, repr=False)
    origin: Origin | None = field(default=None, repr=False)
    columns: Mapping[str, str] = field(default_factory=dict, repr=False)
    notes: Sequence[str] = field(default=(), repr=False)
    source: Mapping[str, str] | None = field(default=None, repr=False)

    @property
    def task(self) -> Task:
        """What a model of this data must give. Builders and `describe` take it as `classes`."""
        return self.train.task.adapted(self.train)

    @property
    def splits(self) -> dict[str, Split]:
        own = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: split for name, split in own.items() if split}

    def fingerprint(self) -> str:
        """Return a hash of the examples, labels and splits, wherever the files lie."""
        summary = hashlib.sha256(ascii((self.train.task.kind, self.train.task.names)).encode())
        for name, split in self.splits.items():
            # Targets that are files count by their bytes.
            targets = getattr(split.column, "digests", split.column)[split.rows]
            summary.update(name.encode() + targets.tobytes())
            summary.update(split.examples.digests[split.rows].tobytes())
        return summary.hexdigest()
