"""A loaded data set and its splits."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf

from cnnkit.data.images import Images
from cnnkit.errors import CnnkitError
from cnnkit.spec import Classes, ImageInput, Vector


def _some(names: list[str] | tuple[str, ...]) -> str:
    return ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """Labelled pictures for one purpose. `cnnkit.data.pipeline` turns them into batches.

    Attributes:
        name: "train", "validation" or "test". Only a training split is shuffled.
        labels: For each picture, its class's place in `class_names`.
        rows: Which of `images` belong to this split, in rising order.

    >>> test = cnnkit.data.load("digits").test
    >>> len(test), test.labels.shape
    (2000, (2000,))
    """

    name: str
    images: Images
    rows: np.ndarray
    labels: np.ndarray
    class_names: list[str]

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Split {self.name}: {len(self)} pictures, {len(self.class_names)} classes>"

    def names(self) -> list[str]:
        """Return each picture's path relative to the data, or its place in its array."""
        return [self.images.name(row) for row in self.rows]

    def subset(self, chosen: np.ndarray, name: str | None = None) -> "Split":
        """Return the pictures that a mask, or a rising list of places, picks."""
        rows, labels = self.rows[chosen], self.labels[chosen]
        return Split(name or self.name, self.images, rows, labels, self.class_names)

    def pixels(self, image: ImageInput | None = None) -> Iterator[np.ndarray]:
        """Yield the pictures in order: as they are, or in batches as prepared for an input."""
        if image is None:
            yield from self.images.originals(self.rows)
            return
        store = self.images.prepared(image)
        step = min(max((1 << 22) // math.prod(image.canvas), 1), 256)
        for start in range(0, len(self), step):
            yield store.gather(tf.constant(self.rows[start : start + step])).numpy()

    def labels_for(self, classes: Classes | Vector) -> np.ndarray:
        """Return the labels as a model numbers them: by name, or by place if it has no names."""
        if not isinstance(classes, Classes):
            return self.labels
        places = {name: place for place, name in enumerate(classes.names)}
        if not classes.named and not places.keys() >= set(self.class_names):
            if len(self.class_names) > len(places):
                raise CnnkitError(
                    f"The data has {len(self.class_names)} classes and the model {len(places)}. "
                    "Build it with `classes=data.class_names`."
                )
            return self.labels
        labels = np.array([places.get(name, -1) for name in self.class_names], "int32")[self.labels]
        if (labels < 0).any():
            unknown = [self.class_names[label] for label in np.unique(self.labels[labels < 0])]
            raise CnnkitError(
                f"The model does not know the data's classes {_some(unknown)}. "
                f"Its own are {_some(classes.names)}."
            )
        return labels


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
        """Return a hash of the pictures, labels and splits, wherever the files lie."""
        summary = hashlib.sha256(ascii(self.class_names).encode())
        for split in (self.train, self.validation, self.test):
            if split is not None:
                summary.update(split.name.encode() + split.labels.tobytes())
                summary.update(split.images.digests[split.rows].tobytes())
        return summary.hexdigest()
