import warnings

import numpy as np
import pytest

import cnnkit
from cnnkit import CnnkitError
from cnnkit.augment import RandomCrop, RandomFlip
from cnnkit.data import load, pipeline
from tests.helpers import pixels, tiny_classifier

IMAGES = pixels(20, 10, 10, 3)


@pytest.fixture(scope="module")
def setting():
    """Each picture is its own class, so a label says which example it is."""
    pair = (IMAGES, np.arange(20))
    return load((pair, pair)), tiny_classifier(20, resize=(10, 10))


def one_pass(dataset):
    return [np.concatenate(part) for part in zip(*dataset.as_numpy_iterator(), strict=True)]


def test_a_test_split_is_in_order_and_cropped_at_the_centre(setting):
    dataset = pipeline(setting[0].test, setting[1], batch_size=8)
    images, labels = one_pass(dataset)
    assert (len(dataset), images.dtype) == (3, np.float32)
    assert (images == IMAGES[:, 1:9, 1:9]).all()
    assert labels.tolist() == list(range(20))


def test_randomness_depends_on_seed_epoch_and_example_alone(setting):
    def make(seed, batch_size):
        return pipeline(
            setting[0].train, setting[1], batch_size, [RandomCrop(8), RandomFlip()], seed
        )

    dataset, again = make(0, 8), make(0, 10)
    (first, order), (second, next_order) = one_pass(dataset), one_pass(dataset)
    assert sorted(order) == sorted(next_order) == list(range(20))
    assert (order != next_order).any()
    assert (first[order.argsort()] != second[next_order.argsort()]).any()
    iter(again)  # Keras opens iterators that it never reads.
    assert (one_pass(again)[0] == first).all()
    assert (one_pass(again)[0] == second).all()
    assert (one_pass(make(1, 8))[1] != order).any()


def test_fit_reads_one_pass_an_epoch_and_does_not_warn(setting):
    dataset, model = pipeline(setting[0].train, setting[1], 8), tiny_classifier(20)
    model.compile()
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        model.fit(dataset, epochs=3, verbose=0)
    assert int(dataset.epoch) == 3


def test_labels_follow_the_models_order_of_names():
    data = load((IMAGES[:2], ["cat", "fox"]))
    model = tiny_classifier(["fox", "dog", "cat"])
    assert one_pass(pipeline(data.train.subset([0, 1], "test"), model))[1].tolist() == [2, 0]
    with pytest.raises(CnnkitError, match=r"'fox'.*'dog'"):
        pipeline(data.train, tiny_classifier(["cat", "dog"]))


def test_small_grey_pictures_suit_a_large_colour_model(digits):
    model = cnnkit.models.alexnet(include_top=False)
    images, _ = next(iter(pipeline(digits.test, model, batch_size=2)))
    assert images.shape == (2, 227, 227, 3)
    assert images.numpy().max() > 200


def test_a_crop_of_the_wrong_size_is_named(setting):
    with pytest.raises(CnnkitError, match=r"\(7, 7, 3\), but the model takes \(8, 8, 3\)"):
        pipeline(setting[0].train, setting[1], augment=[RandomCrop(7)])
