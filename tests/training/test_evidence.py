"""Default recipes let a model see what tells the classes apart."""

import numpy as np
import pytest
import tensorflow as tf

import cnnkit
from cnnkit import CnnkitError
from cnnkit.inputs import ImageInput
from cnnkit.inputs.pixels import to_canvas
from cnnkit.training import mirroring, preparation, recipes
from tests.helpers import pixels, tiny_classifier

IMAGE = ImageInput((32, 32, 3), (32, 32))
TRIANGLE = np.abs(np.arange(13) - 6)[:, None] * 2 <= np.arange(13)
SHAPES = {"left": TRIANGLE, "right": TRIANGLE[:, ::-1], "up": TRIANGLE.T, "dot": TRIANGLE < 2}
PICTURE_NETWORKS = [
    name
    for name in cnnkit.models.names()
    if getattr(cnnkit.models.info(name).input, "framing", "") == "centre"
]


def drawn(shapes, names=("cat", "dog", "fox")):
    pictures, random = pixels(60 * len(shapes), 32, 32, 3) // 8, np.random.default_rng(0)
    for number, picture in enumerate(pictures):
        top, left = random.integers(8, 12, 2)
        picture[top : top + 13, left : left + 13][SHAPES[shapes[number % len(shapes)]]] = 255
    return cnnkit.data.load((pictures, names[: len(shapes)] * 60), 0).train


def test_the_pictures_decide_whether_mirroring_is_safe(digits):
    assert mirroring.judge(drawn(["left", "right"]), IMAGE) == "harmful"
    assert mirroring.judge(drawn(["up", "dot", "left"]), IMAGE) == "harmful"
    assert mirroring.judge(digits.validation, IMAGE) == "harmful"
    assert mirroring.judge(drawn(["up", "dot"], ("1", "2")), IMAGE) == "safe"
    # Whatever tells these two apart is too fine for the test, so it may be their handedness.
    assert mirroring.judge(drawn(["up", "up", "dot"]), IMAGE) == "unsure"


@pytest.mark.parametrize(
    ("shapes", "recipe", "flip", "flipped"),
    [
        (["left", "right"], "fast", None, False),
        (["left", "right"], "paper", None, False),
        (["left", "right"], "fast", True, True),
        (["up", "up"], "fast", None, False),
        (["up", "up"], "paper", None, True),
        (["up", "dot"], "fast", None, True),
        (["up", "dot"], "fast", False, False),
    ],
)
def test_recipes_follow_that_unless_forced(shapes, recipe, flip, flipped):
    plan = cnnkit.models.info("alexnet").recipes[recipe]
    settled, _ = recipes.settle_flips(plan, drawn(shapes), IMAGE, flip)
    assert ("flip" in settled.stages[0].augment) == flipped


def test_flips_cannot_be_forced_on_stored_features():
    with pytest.raises(CnnkitError, match="`flip`"):
        recipes.settle_flips(
            cnnkit.Recipe((cnnkit.models.info("vgg16").head,)), drawn(["up"] * 2), IMAGE, True
        )


@pytest.mark.parametrize("size", [(96, 384), (300, 200), (10, 400)])
@pytest.mark.parametrize("name", PICTURE_NETWORKS)
def test_a_fast_recipe_takes_every_corner_in_the_datas_proportions(name, size):
    family, pictures = cnnkit.models.info(name), np.zeros((5, *size, 1), "uint8")
    rows, columns = size[0] // 8, size[1] // 8
    for number, (down, across) in enumerate([(1, 1), (1, -1), (-1, 1), (-1, -1)]):
        pictures[number, ::down, ::across][:rows, :columns] = 255
    examples = cnnkit.data.load((pictures, [0, 1, 0, 1, 0]), 0).train.examples
    image = preparation.picture_input(family, family.recipes["fast"], examples)
    inputs = image.to_input(to_canvas(tf.constant(pictures), image)).numpy()
    assert (inputs.max((1, 2, 3)) > 100).tolist() == [True] * 4 + [False]
    assert image.shape[1] / image.shape[0] == pytest.approx(min(size[1] / size[0], 8), rel=0.2)
    paper = preparation.picture_input(family, family.recipes["paper"], examples)
    assert paper in (family.input, *family.forms.values())


def test_a_run_of_wide_pictures_can_be_built_on():
    data = pixels(20, 20, 80), ["cat", "dog"] * 10
    first = cnnkit.train("lenet1", data, epochs=1, verbose=False)
    first.save("first.keras")
    second = cnnkit.models.lenet1(3, weights="first.keras")
    assert second.spec.input == first.spec.input == ImageInput((28, 112, 1), (28, 112), "stretch")
    assert (second.trained_on == first.trained_on).all()


def test_an_own_model_sees_whole_pictures_unless_it_asks_for_crops():
    plan = recipes.resolve("fast", tiny_classifier(2).spec)
    assert preparation.training_input(tiny_classifier(2).spec, plan).framing == "stretch"
    assert (
        preparation.training_input(tiny_classifier(2, resize=(9, 9)).spec, plan).framing == "centre"
    )


def test_a_warp_keeps_the_edges_and_moves_masks_with_their_pictures():
    ramp = np.arange(40)[None, None, :, None].repeat(8, 0).repeat(6, 1).astype("uint8")
    pictures, masks = (part.numpy() for part in cnnkit.augment.RandomWarp()(ramp, ramp, seed=0))
    assert np.allclose(pictures[:, :, [0, -1]], ramp[:, :, [0, -1]], atol=1e-3)
    assert (np.diff(pictures, axis=2) > 0).all()
    assert 1 < np.abs(pictures - ramp).max() < 5
    assert np.abs(masks - pictures).max() <= 0.5


def test_textcnn_finds_a_rare_class():
    random = np.random.default_rng(0)
    labels = ["offer" if i % 8 == 0 else "chat" for i in range(800)]
    texts = [
        " ".join([*(f"w{n}" for n in random.zipf(1.3, 12)), *[f"c{i % 7}"] * (label == "offer")])
        for i, label in enumerate(labels)
    ]
    data = (texts[:600], labels[:600]), (texts[600:], labels[600:])
    model = cnnkit.train("textcnn", data, verbose=False)
    assert cnnkit.evaluate(model, data).per_class()["offer"]["accuracy"] > 0.9
