"""Pictures of more than 8 bits keep their contrast, by one scale for a whole data set."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tifffile
from PIL import Image

import cnnkit
from cnnkit.data import load, read_image
from tests.helpers import assert_close, pixels, tiny_classifier

LEVELS = pixels(12, 8, 8)
LEVELS[::2] //= 4  # The dark class is told by its brightness alone.
LEVELS[1, 0, :2] = 0, 255
LABELS = ["dark", "light"] * 6


def scaled(black, white, dtype):
    values = black + LEVELS / 255 * (white - black)
    return (values if np.dtype(dtype).kind == "f" else values.round()).astype(dtype)


def saved(pictures, suffix):
    paths = [Path("set", label, f"{i}.{suffix}") for i, label in enumerate(LABELS)]
    for path, picture in zip(paths, pictures, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        if suffix == "tif":
            tifffile.imwrite(path, picture, photometric="rgb" if picture.ndim == 3 else None)
        elif picture.ndim == 3:
            path.write_bytes(tf.io.encode_png(picture).numpy())
        else:
            Image.fromarray(picture).save(path)
    return paths


def levels_of(data):
    found = np.stack([one for batch in data.train.pixels() for one in batch.reshape(-1, 8, 8, 3)])
    return found[np.argsort([int(Path(name).stem) for name in data.train.names()]), ..., 0]


@pytest.mark.parametrize(
    ("black", "white", "dtype", "suffix", "is_rgb"),
    [
        (0, 1023, "uint16", "png", False),
        (0, 4095, "uint16", "png", True),
        (0, 4095, "uint16", "tif", True),
        (0, 65535, "uint16", "tif", False),
        (20_000, 21_020, "uint16", "png", False),
        (-1000, 3080, "int16", "tif", False),
        (0, 255_000, "int32", "tif", False),
        (0, 1, "float32", "tif", False),
        (-1, 1, "float64", "tif", False),
        (0, 0.01, "float32", "tif", True),
    ],
)
def test_files_come_back_as_the_levels_that_made_them(black, white, dtype, suffix, is_rgb):
    pictures = scaled(black, white, dtype)
    saved(pictures[..., None].repeat(3, -1) if is_rgb else pictures, suffix)
    data = load("set", 0)
    assert data.train.examples.value_range == pytest.approx((black, white))
    assert (levels_of(data) == LEVELS).all()


@pytest.mark.parametrize("top", [1, 1.02])
def test_floats_near_0_to_1_keep_their_greys(top):
    tifffile.imwrite("a.tif", scaled(0, top, "float32")[1])
    assert abs(read_image("a.tif")[..., 0] - LEVELS[1].astype(int)).max() <= 5
    (found,) = load((scaled(0, top, "float32"), LABELS), 0).train.pixels()
    assert abs(found[..., 0] - LEVELS.astype(int)).max() <= 5


def test_a_test_split_takes_the_scale_of_the_training_split():
    pictures = scaled(0, 4095, "uint16")
    data = load(((pictures[1:], LABELS[1:]), (pictures[:1], LABELS[:1])), 0)
    assert (next(data.test.pixels())[0, ..., 0] == LEVELS[0]).all()


def test_every_way_of_asking_uses_the_scale_in_the_model():
    pictures = scaled(-1000, 3080, "int16")
    paths, model = saved(pictures, "tif"), tiny_classifier(["dark", "light"], shape=(8, 8, 1))
    expected = model.predict(LEVELS[..., None], verbose=0)
    unscaled = cnnkit.data.pipeline(load("set", 0).train, model, shuffle=False)
    assert_close(next(iter(unscaled))[0][0, ..., 0], LEVELS[0].astype("float32"))
    model.save("model.keras")
    model = cnnkit.models.load("model.keras")
    assert model.spec.input.value_range == (-1000, 3080)
    assert_close(model.predict(pictures[..., None], verbose=0), expected)
    version = cnnkit.export(model, "models/scans")
    with cnnkit.serving.serve("models", port=0, engine="embedded") as server:
        for target in (model, version, server.urls["scans"]):
            for inputs in (paths, pictures):
                found = [answer.probabilities for answer in cnnkit.predict(target, inputs)]
                assert_close(np.array(found), expected)
