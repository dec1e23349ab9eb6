"""The shipped digit model reads digits as people make them."""

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageDraw

import cnnkit
from apps.reproduce.five_digits import STROKES
from cnnkit.inputs import digits
from tests.helpers import ROOT

SEVEN = [[(0, 0), (6, 0), (2, 9)]]
# Mode, paper, ink, the picture's size, the figure's corner, its scale, and the stroke's width.
WAYS = {
    "dark on light": ("L", 255, 0, (28, 28), (8, 4), 2, 2),
    "in a corner": ("RGB", "ivory", "navy", (400, 300), (310, 15), 9, 7),
    "large and thin": ("RGB", "white", "black", (1500, 2000), (300, 200), 150, 12),
    "transparent": ("RGBA", (0, 0, 0, 0), "black", (200, 200), (50, 20), 16, 14),
    "white on nothing": ("RGBA", (0, 0, 0, 0), "white", (200, 200), (50, 20), 16, 14),
    "chalk": ("L", 60, 200, (120, 90), (10, 10), 6, 4),
}


@pytest.mark.parametrize("way", WAYS)
def test_drawn_digits_are_read(way, mnist_model):
    mode, paper, ink, size, (left, top), scale, width = WAYS[way]
    for digit, strokes in {**dict(enumerate(STROKES)), 7: SEVEN}.items():
        picture = Image.new(mode, size, paper)
        for stroke in strokes:
            points = [(left + scale * x, top + scale * y) for x, y in stroke]
            ImageDraw.Draw(picture).line(points, ink, width, "curve")
        picture.save(f"{digit}.png")
    target = ROOT / "saved_models" / "lenet5" if way == "transparent" else mnist_model
    assert "".join(answer.label for answer in cnnkit.predict(target, ".")) == "012347"


def test_the_result_has_mnists_size_and_centre_under_uneven_light():
    picture = np.linspace(120, 250, 300)[:, None].repeat(200, 1)
    picture[30:130, 140:150] = picture[120:130, 140:190] = 20
    ink = digits.like_mnist(tf.constant(picture[None, ..., None], tf.uint8))[0, ..., 0].numpy()
    assert ink.any(1).sum() == 20
    centre = [(ink.sum(axis) * np.arange(28)).sum() / ink.sum() for axis in (1, 0)]
    np.testing.assert_allclose(centre, 14, atol=0.51)


def test_mnists_own_digits_and_blank_pictures_are_left_alone(few_digits):
    own = few_digits[1][0]
    assert (digits.like_mnist(tf.constant(own)).numpy() == own).all((1, 2, 3)).mean() > 0.98
    assert not digits.like_mnist(tf.fill((1, 50, 40, 1), np.uint8(200))).numpy().any()


def test_other_data_is_not_cropped_to_its_ink(few_digits):
    assert cnnkit.models.lenet5(list("0123456789"), weights="mnist").spec.input.framing == "centre"
    model = cnnkit.train("lenet5", few_digits, "head", 1, weights="mnist", verbose=False)
    assert model.spec.input.framing == "centre"
