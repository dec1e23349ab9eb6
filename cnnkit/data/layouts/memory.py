"""Sources in memory: arrays, lists and tf.data datasets."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cnnkit.data import names
from cnnkit.data.example_files import ExampleFiles
from cnnkit.data.examples import Examples
from cnnkit.data.images import ArrayImages, ListedImages
from cnnkit.data.layouts.found import Found, Hints, NoSuchColumn, Part
from cnnkit.data.tables import headings
from cnnkit.data.tables.table import has_media_suffix
from cnnkit.data.texts import Texts
from cnnkit.errors import CnnkitError
from cnnkit.inputs import headers
from cnnkit.inputs.convert import InMemory
from cnnkit.inputs.reading import own_values
from cnnkit.optional import tf

MOST_BYTES = 16 << 30
MOST_EXAMPLES = 5_000_000
_FORMS = (
    "`source` must be a path, (examples, labels), a tf.data.Dataset of those, a (train, test) pair "
    "of either, or a dict of them under 'train', 'validation' and 'test'"
)


def _picture(origin: str, place: int, item: Any) -> np.ndarray:
    if not isinstance(item, Image.Image | bytes) and np.shape(item)[2:] != (4,):
        return np.asarray(item)
    try:
        return own_values(item if isinstance(item, bytes) else InMemory("", item))
    except CnnkitError as error:
        raise CnnkitError(f"{origin}[{place}] cannot be read: {error}.") from None


def _is_encoded(item: Any) -> bool:
    signatures = (headers.JPEG_SIGNATURE, headers.PNG_SIGNATURE)
    return isinstance(item, bytes) and item.startswith(signatures)


def _examples(origin: str, given: Any) -> Examples:
    given = given.numpy() if isinstance(given, tf.Tensor) else given
    if isinstance(given, np.ndarray) and given.dtype.kind not in "OSU" and given.shape[3:] != (4,):
        return ArrayImages(origin, given)
    if isinstance(given, str | bytes) or not np.iterable(given) or not (items := list(given)):
        raise CnnkitError(f"{origin} has no examples. {_FORMS}.")
    if isinstance(items[0], str | bytes | os.PathLike) and not _is_encoded(items[0]):
        texts = [os.fsdecode(x) if isinstance(x, bytes | os.PathLike) else str(x) for x in items]
        if isinstance(items[0], os.PathLike) or all(map(has_media_suffix, texts)):
            return ExampleFiles(Path(), texts, origin)
        return Texts(origin, texts)
    try:
        pictures = [_picture(origin, place, item) for place, item in enumerate(items)]
    except CnnkitError:
        raise
    except ValueError:
        raise CnnkitError(f"The images of {origin} have rows of unequal lengths.") from None
    if len({(picture.shape, picture.dtype) for picture in pictures}) == 1:
        return ArrayImages(origin, np.stack(pictures))
    return ListedImages(origin, pictures)


def _cells(origin: str, labels: Any) -> list[Any]:
    """Return a name, a tuple of names or a number for each example."""
    if isinstance(labels, list | tuple) and all(isinstance(x, list | tuple | set) for x in labels):
        items = [item for own in labels for item in own]
        if len(set(map(len, labels))) > 1 or any(isinstance(item, str) for item in items):
            return [tuple(sorted(map(str, own))) for own in labels]
    try:
        labels = np.asarray(labels)
    except ValueError:
        raise CnnkitError(f"The labels of {origin} must all have one shape.") from None
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.ndim == 2 and np.isin(labels, (0, 1)).all():
        return [tuple(map(str, np.flatnonzero(flags))) for flags in labels]
    if labels.ndim != 1:
        raise CnnkitError(
            f"The labels of {origin} must be one for each example, or a row of 0s and 1s; "
            f"got shape {labels.shape}."
        )
    if labels.dtype.kind == "f":
        if not (np.isfinite(labels) & (labels == labels.round())).all():
            return labels.tolist()
        labels = labels.astype("int64")
    return [
        label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)
        for label in labels.tolist()
    ]


def part(origin: str, given: Any, labels: Any) -> Part:
    examples, cells = _examples(origin, given), _cells(origin, labels)
    if len(cells) != len(examples):
        raise CnnkitError(
            f"{origin} has {len(examples)} examples, so it needs as many labels; got {len(cells)}."
        )
    return Part(examples, cells)


def _as_pairs(origin: str, dataset: tf.data.Dataset) -> tf.data.Dataset:
    spec = dataset.element_spec
    if isinstance(spec, Mapping):
        by_heading = {headings.letters(key): key for key in spec}
        usual = ((*headings.PATH, *headings.TEXT, "x"), (*headings.LABEL, "y"))
        keys = [next((by_heading[h] for h in own if h in by_heading), None) for own in usual]
        if "image" in spec and None not in keys:
            keys[0] = "image"
        if None not in keys:
            return _as_pairs(origin, dataset.map(lambda row: (row[keys[0]], row[keys[1]])))
    if not isinstance(spec, tuple) or len(spec) != 2 or any(map(tf.nest.is_nested, spec)):
        raise CnnkitError(f"The dataset {origin!r} must yield (example, label); got {spec!r:.200}.")
    return dataset


def _is_batch(example: np.ndarray, label: np.ndarray) -> bool:
    if example.dtype == object:
        return example.ndim > 0
    is_one_picture = example.ndim == 3 and example.shape[-1] in (1, 3, 4)
    return example.ndim > 2 and not is_one_picture and label.shape[:1] == example.shape[:1]


def _drained(origin: str, dataset: tf.data.Dataset) -> tuple[list[Any], list[Any]]:
    """Read a dataset in one pass, since one that shuffles has another order in each."""
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise CnnkitError(f"The dataset {origin!r} never ends. Take out its `repeat()`.")
    examples, labels, size = [], [], 0
    for pair in _as_pairs(origin, dataset).as_numpy_iterator():
        example, label = (np.asarray(x, object if isinstance(x, bytes) else None) for x in pair)
        if not _is_batch(example, label):
            example, label = example[None], label[None]
        # Keras's loaders give 8-bit pixels as floats.
        if example.dtype.kind == "f" and (example.clip(0, 255).round() == example).all():
            example = example.astype("float16")
        examples += [*example]
        labels += label.tolist()
        size += sum(map(len, example.flat)) if example.dtype == object else example.nbytes
        if size > MOST_BYTES or len(labels) > MOST_EXAMPLES:
            raise CnnkitError(
                f"The dataset {origin!r} is over the limit of {MOST_BYTES >> 30} GiB or "
                f"{MOST_EXAMPLES:,} examples. Give the folder of its files."
            )
    return examples, labels


def _is_one(source: Any) -> bool:
    return isinstance(source, tf.data.Dataset) or (isinstance(source, tuple) and len(source) == 2)


def read(source: Any, hints: Hints) -> Found:
    if hints.columns:
        raise NoSuchColumn("The data has no table, so it has no column for `--input` or `--label`.")
    given: list[tuple[Any, Any]] = [("all", source)]
    if isinstance(source, Mapping):
        given = [(names.split_in(str(name)), own) for name, own in source.items()]
    elif isinstance(source, tuple | list) and len(source) == 2 and all(map(_is_one, source)):
        given = [(names.TRAIN, source[0]), (names.TEST, source[1])]
    by_split = names.with_evaluation_placed(dict(given))
    is_known = len(by_split) == len(given) > 0 and not by_split.keys() & {None, names.UNLABELLED}
    if not is_known or not all(_is_one(tuple(x) if isinstance(x, list) else x) for _, x in given):
        raise CnnkitError(f"{_FORMS}; got {type(source).__name__}.")
    found = Found({}, "examples in memory", task=None)
    for split, own in by_split.items():
        found.parts[split] = part(split, *(_drained(split, own) if hasattr(own, "map") else own))
    # Keras's loaders of folders say what their numbers stand for.
    own_names = getattr(given[0][1], "class_names", None) or ()
    found.numbered = {str(number): name for number, name in enumerate(own_names)}
    return found
