"""Nothing that measures a model is also in its training split."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import cnnkit
from cnnkit import CnnkitError
from cnnkit.data import holding_out
from cnnkit.inputs import ImageInput
from tests.helpers import noise, pixels

X, Y = pixels(400, 4, 4), np.arange(400) % 2


def held(order, **options):
    data = cnnkit.data.load((X[order], Y[order]), **options)
    return set(np.asarray(order)[data.validation.rows].tolist())


@given(st.permutations(range(400)), st.integers(0, 40))
def test_adding_or_reordering_examples_moves_almost_none(order, added):
    before, after = held(sorted(order[added:])), held(order)
    assert len(after) == 40
    assert len(after - before - set(order[:added])) <= added // 8 + bool(added)


def test_the_seed_gives_another_cut():
    assert len(held(range(400)) & held(range(400), seed=1)) < 12


@pytest.mark.parametrize("prepare_for", [None, ImageInput((8, 8, 1), (8, 8))])
def test_the_same_pixels_are_one_example_in_any_format(prepare_for):
    Path("data/a").mkdir(parents=True), Path("data/b").mkdir()
    grey, large = Image.fromarray(X[0]), Image.fromarray(X[1]).resize((2100, 2100))
    grey.save("data/a/1.png"), grey.convert("RGB").save("data/a/2.bmp"), grey.save("data/a/3.tiff")
    large.save("data/b/1.jpg"), Image.open("data/b/1.jpg").save("data/b/2.png", compress_level=1)
    Image.fromarray(X[0].reshape(2, 8)).save("data/b/3.png")
    data = cnnkit.data.load("data", 0, prepare_for=prepare_for)
    assert data.duplicates == [["a/1.png", "a/2.bmp", "a/3.tiff"], ["b/1.jpg", "b/2.png"]]
    assert data.train.identities()[0] == cnnkit.data.load((X, Y), 0).train.identities()[0]


def test_the_same_samples_or_words_are_one_example():
    Path("data/a").mkdir(parents=True), Path("data/b").mkdir()
    samples = (noise(900, 2) * 3000).astype("int16")
    for name, rate in (
        ("a/1.wav", 8000),
        ("a/2.flac", 8000),
        ("a/3.aiff", 8000),
        ("b/4.wav", 9000),
    ):
        soundfile.write(f"data/{name}", samples, rate)
    assert cnnkit.data.load("data").duplicates == [["a/1.wav", "a/2.flac", "a/3.aiff"]]
    texts = ["A good café.", " a GOOD  cafe\u0301 .", "a good cafe.", "agood café."]
    identities = cnnkit.data.load((texts, [0, 0, 1, 1]), 0).train.identities()
    assert (identities == identities[0]).tolist() == [True, True, False, False]


def test_identities_never_change():
    """Stored models hold them."""
    picture = cnnkit.data.load((np.arange(8).reshape(2, 2, 2), [0, 1]), 0).train.identities()[0]
    sentence = cnnkit.data.load((["a good film", "bad"], [0, 1]), 0).train.identities()[0]
    assert (picture, sentence) == (-5939151631249234475, -1312927379426822026)


def test_an_example_in_two_splits_stays_in_the_later():
    parts = {"train": slice(0, 50), "validation": slice(40, 70), "test": slice(65, 99)}
    data = cnnkit.data.load({name: (X[part], Y[part]) for name, part in parts.items()})
    assert [len(split) for split in data.splits.values()] == [40, 25, 34]
    assert [len(names) for names in data.left_out.values()] == [5, 10]
    with pytest.raises(CnnkitError, match="also in the test split"):
        cnnkit.train("lenet1", ((X[:9], Y[:9]), (X, Y)))
    copied = cnnkit.data.load({"train": (X, Y), "validation": (X, Y)})
    assert (len(copied.train), len(copied.validation)) == (360, 40)


def test_what_starting_weights_have_seen_is_not_held_out():
    first = cnnkit.data.load((X[:300], Y[:300]), 0.2, seed=5)
    second = cnnkit.data.load(((X[:380], Y[:380]), (X[380:], Y[380:])))
    seen = np.concatenate([first.train.identities(), second.test.identities()[:3]])
    data = holding_out.for_training(second, seen)
    assert [len(split) for split in data.splits.values()] == [342, 38, 17]
    assert not data.validation.among(seen).any()
    assert (data.train.labels == Y[data.train.rows]).all()
