"""Image classification sets from tensorflow-datasets, streamed from its own files."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from cnnkit.data import store
from cnnkit.data.examples import DIGEST_TYPE, Examples, digest, median_proportions
from cnnkit.data.layouts.found import Found, Part, split_called
from cnnkit.errors import CnnkitError
from cnnkit.inputs import ImageInput, identity
from cnnkit.inputs.decode import decode_image
from cnnkit.inputs.pixels import bytes_to_canvas, identify


class RecordImages(Examples):
    """The labelled records of a dataset of (encoded picture, label), which has a fixed order."""

    def __init__(self, origin: str, records: tf.data.Dataset) -> None:
        super().__init__(origin)
        # Sets that keep their test labels secret give them as -1.
        self._records = records.filter(lambda _, label: label >= 0)
        self._digests: list[bytes] = []
        self.labels: list[int] = []
        for pictures, labels in self._records.batch(256).as_numpy_iterator():
            self._digests += map(digest, pictures)
            self.labels += labels.tolist()

    @cached_property
    def digests(self) -> np.ndarray:
        return np.array(self._digests, DIGEST_TYPE)

    @cached_property
    def identities(self) -> np.ndarray:
        found = self._records.map(lambda data, _: identify(data), tf.data.AUTOTUNE)
        with self._named_errors():
            return np.concatenate(list(found.batch(256).as_numpy_iterator()))

    def proportions(self) -> float:
        with self._named_errors():
            first = self._records.take(200).map(lambda data, _: tf.shape(decode_image(data))[:2])
            return median_proportions(list(first.as_numpy_iterator()))

    @contextlib.contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.InvalidArgumentError as error:
            raise CnnkitError(f"{self.origin} has a record that is no JPEG or PNG.") from error

    def originals(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        wanted = tf.constant(np.isin(np.arange(len(self.labels)), rows))
        chosen = self._records.enumerate().filter(lambda row, _: tf.gather(wanted, row))
        pictures = chosen.map(lambda _, pair: decode_image(pair[0]), tf.data.AUTOTUNE)
        return pictures.as_numpy_iterator()

    def _prepare(self, image: ImageInput) -> Iterable[store.Prepared]:
        canvases = self._records.map(lambda data, _: bytes_to_canvas(data, image), tf.data.AUTOTUNE)
        with self._named_errors():
            for batch in canvases.batch(64).prefetch(2).as_numpy_iterator():
                yield batch, identity.UNKNOWN


def _prepared_builder(tfds: Any, name: str) -> Any:
    try:
        builder = tfds.builder(name)
    except (ValueError, tfds.core.registered.DatasetNotFoundError) as error:
        raise CnnkitError(
            f"tensorflow-datasets has no data set {name!r}. Its catalogue has such names as "
            "mnist, cifar10 and tf_flowers."
        ) from error
    info = builder.info
    keys = info.supervised_keys or ("image", "label")
    kinds = (tfds.features.Image, tfds.features.ClassLabel)
    if len(keys) != 2 or not all(
        isinstance(key, str) and key in info.features and isinstance(info.features[key], kind)
        for key, kind in zip(keys, kinds, strict=False)
    ):
        raise CnnkitError(f"tfds:{name} is not a set of pictures with one class each.")
    try:
        with contextlib.redirect_stdout(sys.stderr):
            builder.download_and_prepare()
    except (OSError, AssertionError, tfds.download.DownloadError) as error:
        raise CnnkitError(f"tfds:{name} could not be prepared: {error}") from error
    return builder, *keys


def read(name: str) -> Found:
    try:
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise CnnkitError(f"tfds:{name} needs cnnkit's `tfds` extra; install that.") from error
    builder, image_key, label_key = _prepared_builder(tfds, name)
    names, parts = builder.info.features[label_key].names, {}
    for stored in builder.info.splits:
        if split := split_called(stored):
            examples = builder.as_dataset(
                split=stored,
                decoders={image_key: tfds.decode.SkipDecoding()},
                read_config=tfds.ReadConfig(try_autocache=False),
            )
            records = examples.map(lambda example: (example[image_key], example[label_key]))
            images = RecordImages(f"tfds:{name}:{stored}", records)
            if images.labels:
                parts[split] = Part(images, [names[label] for label in images.labels])
    if not parts:
        raise CnnkitError(f"tfds:{name} has no labelled train, validation or test split.")
    return Found(parts, names)
