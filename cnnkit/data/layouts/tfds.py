"""Classification sets of pictures, texts and sounds from tensorflow-datasets."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from cnnkit import files
from cnnkit.data import names, store
from cnnkit.data.example_files import ExampleFiles
from cnnkit.data.examples import DIGEST_TYPE, Examples, digest
from cnnkit.data.layouts import idx
from cnnkit.data.layouts.found import Found, Part
from cnnkit.data.split import Skipped
from cnnkit.data.texts import Texts
from cnnkit.errors import CnnkitError
from cnnkit.inputs import ImageInput, identity
from cnnkit.inputs.decode import decode_image
from cnnkit.inputs.pixels import bytes_to_canvas, identify
from cnnkit.optional import from_extra, tf


class RecordImages(Examples):
    """Pictures that are streamed from a dataset of (encoded picture, label) in a fixed order."""

    def __init__(self, origin: str, records: tf.data.Dataset) -> None:
        super().__init__(origin)
        self._records = records
        self._digests: list[bytes] = []
        self.labels: list[int] = []
        for pictures, labels in records.batch(256).as_numpy_iterator():
            self._digests += map(digest, pictures)
            self.labels += labels.tolist()

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def digests(self) -> np.ndarray:
        return np.array(self._digests, DIGEST_TYPE)

    @cached_property
    def identities(self) -> np.ndarray:
        found = self._records.map(lambda data, _: identify(data), tf.data.AUTOTUNE)
        with self._named_errors():
            return np.concatenate(list(found.batch(256).as_numpy_iterator()))

    def sizes(self, rows: np.ndarray) -> list[tuple[int, int]]:
        """The records are shuffled, so the first stand for any."""
        with self._named_errors():
            return [picture.shape[:2] for picture in self.originals(np.arange(len(rows)))]

    @contextlib.contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.InvalidArgumentError as error:
            raise CnnkitError(f"{self.origin} has a record that is no JPEG or PNG.") from error

    def originals(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        wanted = tf.constant(np.isin(np.arange(len(self)), rows))
        chosen = self._records.enumerate().filter(lambda row, _: tf.gather(wanted, row))
        pictures = chosen.map(lambda _, pair: decode_image(pair[0]), tf.data.AUTOTUNE)
        return pictures.take(len(rows)).as_numpy_iterator()

    def _prepare(self, image: ImageInput) -> Iterable[store.Prepared]:
        canvases = self._records.map(lambda data, _: bytes_to_canvas(data, image), tf.data.AUTOTUNE)
        with self._named_errors():
            for batch in canvases.batch(64).prefetch(2).as_numpy_iterator():
                yield batch, identity.UNKNOWN


def _keys(tfds: Any, name: str, info: Any) -> tuple[list[str], str]:
    """Return the features that are the example, and the one that is its label."""
    kinds = tfds.features
    features = dict(info.features.items()) if hasattr(info.features, "items") else {}
    # Some sets add a third key, such as the file's name.
    supervised = [key for key in (info.supervised_keys or ())[:2] if isinstance(key, str)]

    def of(kind: Any) -> list[str]:
        found = [key for key, feature in features.items() if isinstance(feature, kind)]
        return [key for key in found if key in supervised] or found

    labels = of(kinds.ClassLabel)
    labels = ["label"] if labels[1:] and "label" in labels else labels
    inputs = of(kinds.Image | kinds.Audio) or of(kinds.Text)
    inputs = ["image"] if inputs[1:] and "image" in inputs else inputs
    if inputs and isinstance(features[inputs[0]], kinds.Text) and "title" in features:
        inputs = [*dict.fromkeys(["title", *inputs])]
    if len(labels) != 1 or len(set(inputs) - {"title"}) > 1 or not inputs:
        raise CnnkitError(
            f"tfds:{name} is not a set of pictures, texts or sounds with one class each."
        )
    return inputs, labels[0]


@contextlib.contextmanager
def _one_line_errors(name: str) -> Iterator[None]:
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except Exception as error:  # Each set has its own code, imports and downloads.
        cause = " ".join(str(error).split())[:400] or type(error).__name__
        raise CnnkitError(f"tfds:{name} could not be prepared: {cause}") from error


def _transposed(data: tf.Tensor) -> tf.Tensor:
    return tf.io.encode_png(tf.transpose(decode_image(data), (1, 0, 2)))


def _sounds(
    origin: str, records: tf.data.Dataset, feature: Any, folder: Path
) -> tuple[Examples, list[int]]:
    """Write the sounds once as files, so that they need not fit in memory."""
    if not (rate := feature.sample_rate):
        raise CnnkitError(f"{origin} does not say at what rate its sounds were recorded.")
    folder.mkdir(parents=True, exist_ok=True)
    labels: list[int] = []
    for samples, label in records.as_numpy_iterator():
        if not (path := folder / f"{len(labels)}.wav").exists():
            # Each sound is brought to full scale when it is read, so no scale is lost here.
            scaled = samples / max(abs(samples.astype("float64")).max(initial=0), 1e-30)
            with files.replacing(path) as partial:
                soundfile.write(partial, scaled, rate, "PCM_16", format="WAV")
        labels.append(int(label))
    return ExampleFiles(folder, [f"{row}.wav" for row in range(len(labels))], kind="audio"), labels


def _examples(
    tfds: Any, builder: Any, stored: str, inputs: list[str], label: str
) -> tuple[Examples, list[int]]:
    feature, origin = builder.info.features[inputs[0]], f"tfds:{builder.name}:{stored}"
    is_picture = isinstance(feature, tfds.features.Image)
    rows = builder.as_dataset(
        split=stored,
        decoders={inputs[0]: tfds.decode.SkipDecoding()} if is_picture else None,
        read_config=tfds.ReadConfig(try_autocache=False),
    )
    # Sets that keep their test labels secret give them as -1.
    rows = rows.filter(lambda row: row[label] >= 0)
    if isinstance(feature, tfds.features.Text):
        records = rows.map(lambda row: (tf.strings.join([row[k] for k in inputs], " "), row[label]))
        pairs = list(records.as_numpy_iterator())
        texts = [text.decode(errors="replace") for text, _ in pairs]
        return Texts(origin, texts), [int(number) for _, number in pairs]
    records = rows.map(lambda row: (row[inputs[0]], row[label]))
    if not is_picture:
        folder = store.cache_folder() / "tfds" / digest(builder.data_dir.encode()).hex() / stored
        return _sounds(origin, records, feature, folder)
    if idx.is_transposed(builder.name):
        records = records.map(lambda data, number: (_transposed(data), number), tf.data.AUTOTUNE)
    pictures = RecordImages(origin, records)
    return pictures, pictures.labels


def read(name: str) -> Found:
    tfds = from_extra("tensorflow_datasets", "tfds", f"tfds:{name}")
    try:
        builder = tfds.builder(name)
    except (ValueError, ImportError, tfds.core.registered.DatasetNotFoundError) as error:
        raise CnnkitError(
            f"tensorflow-datasets has no data set {name!r} that it can load. Its catalogue has "
            "such names as mnist, tf_flowers and imdb_reviews."
        ) from error
    with _one_line_errors(name):
        info = builder.info
    inputs, label = _keys(tfds, name, info)
    with _one_line_errors(name):
        builder.download_and_prepare()
    classes = builder.info.features[label].names
    found = Found({}, f"the features {', '.join(inputs)} and {label} of tfds:{name}")
    for stored in builder.info.splits:
        split, reason = names.split_in(stored), "it is no further train, validation or test split"
        if split not in (None, names.UNLABELLED, *found.parts):
            examples, labels = _examples(tfds, builder, stored, inputs, label)
            if labels:
                found.parts[str(split)] = Part(examples, [classes[number] for number in labels])
                continue
        if split and split not in found.parts:
            reason = "it has no labels, so it is set aside"
        found.skipped.append(Skipped(f"the split {stored}", reason))
    if not found.parts:
        raise CnnkitError(f"tfds:{name} has no labelled train, validation or test split.")
    found.parts, found.class_names = names.with_evaluation_placed(found.parts), classes
    return found
