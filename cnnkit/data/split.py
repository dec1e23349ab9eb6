"""A loaded data set and its splits."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import tensorflow as tf

from cnnkit.data.examples import Examples
from cnnkit.data.mask_files import MaskFiles
from cnnkit.data.store import Store
from cnnkit.errors import CnnkitError, choose
from cnnkit.inputs.kinds import NOUNS
from cnnkit.spec import Classes, ImageInput, Input, Output, TextInput


def _some(names: list[str] | tuple[str, ...]) -> str:
    return ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")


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

    def subset(self, chosen: np.ndarray, name: str | None = None) -> "Split":
        """Return the examples that a mask, or a rising list of places, picks."""
        return replace(
            self,
            name=name or self.name,
            rows=self.rows[chosen],
            labels=self.labels[chosen],
            vectors=None if self.vectors is None else self.vectors[chosen],
        )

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
        places = {name: place for place, name in enumerate(classes.names)}
        if not classes.named and not places.keys() >= set(self.class_names):
            if len(self.class_names) > len(places):
                raise CnnkitError(
                    f"The data has {len(self.class_names)} classes and the model {len(places)}. "
                    "Build it with `classes=data.class_names`."
                )
            return np.arange(len(self.class_names), dtype="int32")
        needed = (
            self.class_names
            if every_class
            else [self.class_names[i] for i in np.unique(self.labels)]
        )
        if unknown := [name for name in needed if name not in places]:
            raise CnnkitError(
                f"The model does not know the data's classes {_some(unknown)}. "
                f"Its own are {_some(classes.names)}."
            )
        return np.array([places.get(name, -1) for name in self.class_names], "int32")

    def labels_for(self, output: Output) -> np.ndarray:
        if not isinstance(output, Classes):
            return self.labels
        if self.masks is not None:
            raise CnnkitError(f"{self.examples.origin} has masks, which are for such as scenenet.")
        return self.numbering(output)[self.labels]


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True, eq=False)
class Data:
    """What `cnnkit.data.load` found.

    Attributes:
        validation: The source's own, or one cut from the training pictures. None if there are
            too few to spare any.
        test: None if the source has none.
        counts: The usable pictures in each class, by the source's own splits ("all" if none).
        skipped: What was left out, and why.
        duplicates: Groups of pictures whose bytes are the same.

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
