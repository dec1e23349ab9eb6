"""Any backbone takes any head."""

import keras
import numpy as np
import pytest

import cnnkit
from cnnkit import CnnkitError
from cnnkit.tasks import Classes, Labels, Mask, Number
from tests.helpers import SMALL_SHAPES, TRAINED, assert_close, pixels, write_photos


@pytest.mark.parametrize("name", [name for name in TRAINED if name != "tracknet"])
def test_every_network_takes_every_head(name):
    for task in (Classes.of(3), Labels.of(3), Number(), Mask.of(3)):
        with keras.StatelessScope(initialize_variables=False):
            if task.rank == 4 and name in ("dbn", "textcnn", "musicnet"):
                with pytest.raises(CnnkitError, match="Masks need"):
                    cnnkit.models.build(name, task, SMALL_SHAPES.get(name))
                continue
            model = cnnkit.models.build(name, task, SMALL_SHAPES.get(name))
        sides = model.input_shape[1:3] if task.rank == 4 else ()
        assert model.output_shape == (None, *sides, task.units)
        parts = model.spec.parts
        assert model.get_layer(parts.head).input is model.get_layer(parts.features).output


def test_trained_weights_go_under_another_head(mnist_model, few_digits):
    model, x = cnnkit.models.lenet5(Number(), weights="mnist"), few_digits[1][0][:5]
    assert_close(cnnkit.features(model, x), cnnkit.features(mnist_model, x))
    assert model.spec.input.framing == "centre"


def application(top):
    """As those of `keras.applications` are: functional, with batch normalisation, of any size."""
    x = inputs = keras.Input((None, None, 3))
    x = keras.layers.BatchNormalization(name="norm")(keras.layers.Conv2D(6, 3, name="conv")(x))
    if top:
        x = keras.layers.Dropout(0.1)(keras.layers.GlobalAveragePooling2D()(x))
        x = keras.layers.Dense(9, "softmax")(x)
    model = keras.Model(inputs, x)
    model.get_layer("conv").bias.assign(np.ones(6))  # As if it had been trained.
    return model


@pytest.mark.parametrize("top", [False, True])
def test_an_own_backbone_gets_a_head_and_its_recipes(top):
    own, photos = application(top), write_photos("photos", {"red": 6, "blue": 6})
    if top:
        with pytest.raises(CnnkitError, match="new_head=True"):
            cnnkit.describe(own, 2, "0..1", (8, 8))
    model = cnnkit.describe(own, 2, "0..1", (8, 8), new_head=top)
    x, (kernel, mean) = pixels(3, 8, 8, 3), (own.weights[i].numpy() for i in (0, 4))
    maps = own.get_layer("norm")(own.get_layer("conv")(x / 255))
    assert_close(cnnkit.features(model, x), np.mean(maps, (1, 2)))
    assert_close(cnnkit.features(model, x, "norm"), maps)
    cnnkit.train(model, photos, "finetune" if top else "head", epochs=2, verbose=False)
    assert (own.weights[0].numpy() != kernel).any() == top
    assert (own.weights[4].numpy() == mean).all()
    assert own.get_layer("norm").trainable
    assert cnnkit.evaluate(model, photos, split="all").accuracy == 1


def test_features_of_files_and_of_sentences(mnist_model, digit_files):
    inputs = np.array([cnnkit.data.read_input(path, mnist_model) for path in digit_files[0]])
    below = keras.Model(mnist_model.input, mnist_model.get_layer("S2").output)
    assert_close(cnnkit.features(mnist_model, digit_files[0], "S2"), below(inputs))
    model = cnnkit.models.textcnn(vocabulary=["good", "bad"], dimensions=4)
    expected = model.get_layer("convolution")(np.array([[2, 3], [3, 0]]))
    assert_close(cnnkit.features(model, ["Good bad", "bad"]), expected)
    with pytest.raises(CnnkitError, match=r"Unknown layer 'S9'.*S2"):
        cnnkit.features(mnist_model, inputs, "S9")
