"""Sources and inputs that are in memory: datasets, lists, arrays and Pillow images."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import cnnkit
from cnnkit import CnnkitError
from cnnkit.data import load
from tests.helpers import assert_close, pixels, reviews, tiny_classifier, write_photos

PICTURES, LABELS = pixels(9, 8, 8, 3), np.arange(9) % 3


def pairs_in(split):
    found = [one for batch in split.pixels() for one in batch.reshape(-1, *batch.shape[-3:])]
    labels = [split.class_names[label] for label in split.labels]
    return {picture.tobytes(): label for picture, label in zip(found, labels, strict=True)}


@pytest.mark.parametrize(
    "change",
    [
        lambda dataset: dataset,
        lambda dataset: dataset.shuffle(9).batch(4),
        lambda dataset: dataset.map(lambda x, y: {"label": y, "image": x, "id": 7}),
        lambda dataset: dataset.map(lambda x, y: (tf.cast(x, "float32") / 255, tf.one_hot(y, 3))),
        lambda dataset: dataset.map(lambda x, y: (tf.io.encode_png(x), y)).batch(2),
    ],
    ids=["plain", "shuffled batches", "features", "0..1 and one-hot", "encoded"],
)
def test_a_dataset_is_a_source(change):
    data = load(change(tf.data.Dataset.from_tensor_slices((PICTURES, LABELS))), 0)
    assert pairs_in(data.train) == {
        x.tobytes(): str(y) for x, y in zip(PICTURES, LABELS, strict=True)
    }


def test_datasets_of_texts_and_of_keras_folders():
    texts, labels = reviews(8)
    dataset = tf.data.Dataset.from_tensor_slices((texts, labels)).batch(3)
    data = load((dataset.take(2), dataset.skip(2)), 0)
    assert (data.train.texts(), data.test.texts()) == (texts[:6], texts[6:])
    folder = write_photos("photos", {"red": 2, "blue": 3})
    data = load(keras.utils.image_dataset_from_directory(folder, image_size=(8, 8)), 0)
    assert data.counts == {"all": {"blue": 3, "red": 2}}


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (lambda: tf.data.Dataset.from_tensor_slices((PICTURES, LABELS)).repeat(), "never ends"),
        (lambda: tf.data.Dataset.from_tensor_slices(PICTURES), r"must yield \(example, label\)"),
    ],
)
def test_a_dataset_that_cannot_be_used(dataset, message):
    with pytest.raises(CnnkitError, match=message):
        load(dataset())


@pytest.mark.parametrize("form", [np.asarray, Image.fromarray])
def test_pictures_of_several_sizes(form):
    pictures = [pixels(8 + i, 12 - i, 3, seed=i) for i in range(4)]
    data = load(([*map(form, pictures)], ["a", "b"] * 2), 0)
    assert pairs_in(data.train) == {x.tobytes(): "ab"[i % 2] for i, x in enumerate(pictures)}
    images, _ = next(iter(cnnkit.data.pipeline(data.train, tiny_classifier(["a", "b"]))))
    assert images.shape == (4, 8, 8, 3)


def test_predict_answers_for_pictures_in_memory_as_for_their_files():
    model, picture = tiny_classifier(3), pixels(20, 30, 3)
    Image.fromarray(picture).save("a.png")
    (expected,) = cnnkit.predict(model, "a.png")
    forms = [picture, picture / 255, picture.astype("float32"), Image.open("a.png"), Path("a.png")]
    for given in (*forms, forms, np.stack([picture] * 2), tf.constant(picture)):
        for answer in cnnkit.predict(model, given):
            assert_close(answer.probabilities, expected.probabilities)
    assert len(cnnkit.predict(model, pixels(5, 8, 8))) == 5
    good, bad = cnnkit.predict(model, [picture, np.zeros((8, 8, 7))])
    assert good.error is None
    assert "inputs[1]" in bad.error
