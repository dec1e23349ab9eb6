import contextlib
import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnnkit import CnnkitError
from cnnkit.data import load
from tests.helpers import pixels

IMAGES, LABELS = pixels(6, 4, 5), np.array([0, 1, 2, 0, 1, 2], "uint8")


def idx(array):
    return (
        bytes([0, 0, 8, array.ndim])
        + struct.pack(f">{array.ndim}I", *array.shape)
        + array.tobytes()
    )


def contents(split):
    return np.concatenate(list(split.pixels())), [split.class_names[i] for i in split.labels]


def assert_holds_the_sample(split):
    images, labels = contents(split)
    assert (images[..., 0] == IMAGES).all()
    assert labels == list("012012")


def test_the_embedded_digits(digits):
    assert digits.counts == {
        s: dict.fromkeys("0123456789", n) for s, n in (("train", 1000), ("test", 200))
    }
    assert np.bincount(digits.validation.labels).tolist() == [100] * 10
    assert not set(digits.train.rows) & set(digits.validation.rows)


def test_idx_plain_gzipped_and_misnamed():
    Path("train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(IMAGES)))
    Path("train-labels.idx1-ubyte").write_bytes(idx(LABELS))
    Path("t10k-images-idx3-ubyte.gz").write_bytes(idx(IMAGES))
    with pytest.raises(CnnkitError, match=r"t10k-images.*labels"):
        load(".")
    Path("t10k-labels-idx1-ubyte").write_bytes(idx(LABELS))
    data = load(".", validation_fraction=0)
    assert_holds_the_sample(data.train)
    assert_holds_the_sample(data.test)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"<html>",
        idx(IMAGES)[:-1],
        idx(IMAGES) + b"x",
        idx(IMAGES[:5]),
        gzip.compress(idx(IMAGES))[:-9],
        b"\0\0\x08\x03" + b"\xff" * 12,
    ],
    ids=range(7),
)
def test_a_bad_idx_file_is_named(data):
    Path("train-images-idx3-ubyte").write_bytes(data)
    Path("train-labels-idx1-ubyte").write_bytes(idx(LABELS))
    with pytest.raises(CnnkitError, match="train-images"):
        load(".")


@settings(max_examples=100)
@given(st.integers(0, 15), st.integers(0, 255), st.booleans())
def test_a_changed_idx_header_gives_data_or_our_error(place, value, packed):
    data = bytearray(gzip.compress(idx(IMAGES)) if packed else idx(IMAGES))
    data[place] = value
    Path("train-images-idx3-ubyte").write_bytes(data)
    Path("train-labels-idx1-ubyte").write_bytes(idx(LABELS))
    with contextlib.suppress(CnnkitError):
        assert_holds_the_sample(load(".", 0).train)


@pytest.mark.parametrize(
    ("batch", "names", "coarse"),
    [("data_batch_1.bin", "batches.meta.txt", b""), ("train.bin", "fine_label_names.txt", b"\7")],
)
def test_cifar(batch, names, coarse):
    photos = pixels(2, 32, 32, 3)
    planes = [b"".join(photo[..., c].tobytes() for c in range(3)) for photo in photos]
    Path(batch).write_bytes(coarse + b"\1" + planes[0] + coarse + b"\0" + planes[1])
    Path(names).write_bytes(b"plane\r\ncar\r\n\r\n")
    images, labels = contents(load(".").train)
    assert (images == photos).all()
    assert labels == ["car", "plane"]
    for damaged in (planes[0], coarse + b"\2" + planes[0]):
        Path(batch).write_bytes(damaged)
        with pytest.raises(CnnkitError, match=batch):
            load(".")


def test_usps_text():
    images = pixels(2, 16, 16, 1)
    lines = [
        " ".join(f"{v:.4f}" for v in (i + 5, *(x.ravel() / 127.5 - 1)))
        for i, x in enumerate(images)
    ]
    Path("zip.train.gz").write_bytes(gzip.compress(" \r\n\r\n".join(lines).encode("utf-8-sig")))
    found, labels = contents(load(".").train)
    assert (found == images).all()
    assert labels == ["5", "6"]
    Path("zip.test").write_text(f"{lines[0]}\n{lines[1][:-20]}")
    with pytest.raises(CnnkitError, match=r"zip.test, line 2"):
        load(".")


def test_npz_and_arrays():
    np.savez("keras.npz", x_train=IMAGES, y_train=LABELS[:, None], x_test=IMAGES, y_test=LABELS)
    np.savez("plain.npz", images=IMAGES.astype("float32"), labels=np.eye(3)[LABELS])
    pair = (IMAGES, LABELS)
    for source in ("keras.npz", "plain.npz", pair, (pair, pair), {"train": pair, "val": pair}):
        assert_holds_the_sample(load(source, validation_fraction=0).train)
    assert contents(load(pair, 0, class_names=["z", "y", "x"]).train)[1] == list("zyxzyx")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ((IMAGES * np.nan, LABELS), "NaN"),
        ((IMAGES, LABELS[:3]), "6 examples"),
        ((IMAGES[0], LABELS), "shape"),
        (IMAGES, "`source`"),
    ],
)
def test_wrong_arrays_are_explained(source, message):
    with pytest.raises(CnnkitError, match=message):
        load(source)


def test_a_pickle_in_an_npz_is_not_opened():
    np.savez("objects.npz", x=np.array([{}], object), y=LABELS)
    with pytest.raises(CnnkitError, match=r"objects.npz"):
        load("objects.npz")
