"""A loaded data set and its splits."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import tensorflow as tf

from cnnkit import progress
from cnnkit.data.examples import Examples
from cnnkit.data.mask_files import MaskFiles
from cnnkit.data.store import Store
from cnnkit.errors import CnnkitError, choose
from cnnkit.inputs.kinds import NOUNS
from cnnkit.spec import Classes, ImageInput, Input, Output, TextInput

_MOST_SKIPS_SHOWN = 20


def _some(names: list[str] | tuple[str, ...]) -> str:
    return ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")


def places_among(names: Sequence[str], wanted: Iterable[str]) -> dict[str, int]:
    """Find each wanted class, or give it -1. Case counts only for single letters, and for ties."""
    folded = {name.casefold(): place for place, name in enumerate(names) if len(name) > 1}
    exact = {name: place for place, name in enumerate(names)}
    return {name: exact.get(name, folded.get(name.casefold(), -1)) for name in wanted}


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """Labelled examples for one purpose. `cnnkit.data.pipeline` turns them into batches.

    Attributes:
        name: "train", "validation" or "test". Only a training split is shuffled.
        labels: For each example, its class's place in `class_names`.
        rows: Which of `examples` belong to this split, in rising order.
        masks: For a scene, these take the place of `labels`.
        vectors: What a model without classes should give; see `with_vectors`.

    >>> test = cnnkit.data.load("digits").test
    >>> len(test), test.labels.shape
    (2000, (2000,))
    """

    name: str
    examples: Examples
    rows: np.ndarray
    labels: np.ndarray
    class_names: list[str]
    masks: MaskFiles | None = None
    vectors: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        noun = NOUNS[self.examples.kind]
        return f"<Split {self.name}: {len(self)} {noun}, {len(self.class_names)} classes>"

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

    def subset(self, chosen: np.ndarray, name: str | None = None) -> "Split":
        """Return the examples that a mask, or a rising list of places, picks."""
        return replace(
            self,
            name=name or self.name,
            rows=self.rows[chosen],
            labels=self.labels[chosen],
            vectors=None if self.vectors is None else self.vectors[chosen],
        )

    def joined(self, other: "Split") -> "Split":
        """Return this split with the examples of another, which was cut from the same whole."""
        order = np.argsort(np.concatenate([self.rows, other.rows]))
        merged = {
            name: np.concatenate([getattr(self, name), getattr(other, name)])[order]
            for name in ("rows", "labels", "vectors")
            if getattr(self, name) is not None
        }
        return replace(self, **merged)  # type: ignore[arg-type]

    def of_classes(self, names: Sequence[str], name: str | None = None) -> "Split":
        """Return the examples of some classes, as a split that has only those."""
        numbers = {name: number for number, name in enumerate(self.class_names)}
        renumbered = np.full(len(numbers), -1, "int32")
        renumbered[[choose("class", name, numbers) for name in names]] = range(len(names))
        kept = self.subset(renumbered[self.labels] >= 0, name)
        return replace(kept, labels=renumbered[kept.labels], class_names=list(names))

    def with_vectors(self, vectors: Any) -> "Split":
        """Return this split with a row of numbers as each example's target."""
        array = np.asarray(vectors, "float32")
        if array.ndim != 2 or len(array) != len(self) or not np.isfinite(array).all():
            raise CnnkitError(f"`vectors` must be {len(self)} rows of numbers; got {array.shape}.")
        return replace(self, vectors=array)

    def pixels(self) -> Iterator[np.ndarray]:
        """Yield the pictures in order, as they are: singly, or in batches if they have one size."""
        return self.examples.originals(self.rows)

    def texts(self) -> list[str]:
        return [text.decode() for batch in self.prepared(TextInput()) for text in batch]

    def prepared(self, taken: Input) -> Iterator[np.ndarray]:
        """Yield the examples in order, in batches as prepared for a model's `spec.input`."""
        store = self.examples.prepared(taken)
        step = min(max((1 << 22) // math.prod(getattr(taken, "canvas", ())), 1), 256)
        for start in range(0, len(self), step):
            yield store.gather(tf.constant(self.rows[start : start + step])).numpy()

    def prepared_masks(self, image: ImageInput) -> Store:
        if self.masks is None:
            raise CnnkitError(
                f"The model gives masks, and {self.examples.origin} has none. Give a folder with "
                "`images` and `masks` in it."
            )
        return self.masks.prepared(ImageInput((*image.resize, 1), image.resize))

    def numbering(self, classes: Classes, every_class: bool = False) -> np.ndarray:
        """Return a model's number for each class: by name, or by place if it has no names."""
        places = places_among(classes.names, self.class_names)
        if not classes.named and -1 in places.values():
            if len(self.class_names) > len(classes.names):
                raise CnnkitError(
                    f"The data has {len(self.class_names)} classes and the model "
                    f"{len(classes.names)}. Build it with `classes=data.class_names`."
                )
            return np.arange(len(self.class_names), dtype="int32")
        needed = (
            self.class_names
            if every_class
            else [self.class_names[i] for i in np.unique(self.labels)]
        )
        if unknown := [name for name in needed if places[name] < 0]:
            raise CnnkitError(
                f"The model does not know the data's classes {_some(unknown)}. "
                f"Its own are {_some(classes.names)}."
            )
        return np.array([places[name] for name in self.class_names], "int32")

    def labels_for(self, output: Output) -> np.ndarray:
        if not isinstance(output, Classes):
            return self.labels
        if self.masks is not None:
            raise CnnkitError(
                f"{self.examples.origin} has masks. Use a network that labels pixels, such as "
                "scenenet."
            )
        return self.numbering(output)[self.labels]


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


def note_skipped(skipped: Sequence[Skipped]) -> None:
    for item in skipped[:_MOST_SKIPS_SHOWN]:
        progress.note(f"Skipped {item.path}: {item.reason}")
    if len(skipped) > _MOST_SKIPS_SHOWN:
        progress.note(f"Skipped {len(skipped):,} in all; `cnnkit inspect` lists them.")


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

    @property
    def splits(self) -> dict[str, Split]:
        own = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: split for name, split in own.items() if split}

    def fingerprint(self) -> str:
        """Return a hash of the examples, labels and splits, wherever the files lie."""
        summary = hashlib.sha256(ascii(self.class_names).encode())
        for split in (self.train, self.validation, self.test):
            if split is not None:
                summary.update(split.name.encode() + split.labels.tobytes())
                summary.update(split.examples.digests[split.rows].tobytes())
                summary.update(split.masks.digests[split.rows].tobytes() if split.masks else b"")
                summary.update(b"" if split.vectors is None else split.vectors.tobytes())
        return summary.hexdigest()
