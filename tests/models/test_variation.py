"""The same network with one thing changed, and runs side by side."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest

import cnnkit
from cnnkit import CnnkitError, layers
from tests.helpers import assert_close, pixels, tiny_classifier


def kinds(model, kind):
    return [layer.name for layer in model.layers if isinstance(layer, kind)]


def test_with_nothing_changed_it_trains_to_the_same_weights():
    model, data = tiny_classifier(2, keras.layers.Dropout(0.5)), (pixels(30, 8, 9, 3), [0, 1] * 15)
    copy = cnnkit.vary(model)
    assert copy.spec == model.spec
    for own in (copy, model):
        cnnkit.train(own, data, epochs=2, verbose=False)
    assert copy.history.history == model.history.history
    assert_close(copy.get_weights()[0], model.get_weights()[0], 0)


def test_an_unchanged_copy_answers_alike_and_shares_nothing(mnist_model, few_digits):
    copy, x = cnnkit.vary(mnist_model), few_digits[1][0][:4]
    assert copy.spec == mnist_model.spec
    assert_close(copy(x), mnist_model(x), 0)
    assert not {*map(id, copy.weights)} & {*map(id, mnist_model.weights)}


def test_each_kind_of_change():
    model = cnnkit.models.alexnet(input_shape=(67, 67, 3), include_top=False)
    assert kinds(cnnkit.vary(model, normalisation="none"), layers.LocalResponseNormalization) == []
    batch = keras.layers.BatchNormalization
    assert kinds(cnnkit.vary(model, normalisation="batch"), batch) == ["norm1", "norm2"]
    lenet = cnnkit.vary(
        cnnkit.models.lenet1(), "relu", "average", "batch", {"H4": layers.LpPooling2D()}
    )
    assert kinds(lenet, batch) == ["H1_norm", "H3_norm"]
    assert kinds(lenet, keras.layers.AveragePooling2D | layers.LpPooling2D) == ["H2", "H4"]
    names = [lenet.get_layer(name).activation.__name__ for name in ("H1", "H3", "output")]
    assert names == ["relu", "relu", "linear"]
    assert lenet.get_layer("H3").connections == cnnkit.models.early_lenets.H3_CONNECTIONS


def test_padded_windows_shared_layers_and_sentences():
    nin = cnnkit.models.nin(input_shape=(9, 12, 3))
    assert cnnkit.vary(nin, pooling="stochastic").get_layer("pool2").output.shape[1:3] == (3, 3)
    scenes = cnnkit.models.scenenet(input_shape=(24, 32, 3), hidden_units=4)
    assert cnnkit.vary(scenes, activation="relu").count_params() == scenes.count_params()
    text = cnnkit.vary(cnnkit.models.textcnn(vocabulary=["a"], dimensions=4), activation="sigmoid")
    assert np.allclose(cnnkit.features(text, [""]), 0.5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"normalisation": "none"}, "no normalisation that can be changed"),
        ({"pooling": "median"}, "Unknown pooling 'median'.*max"),
        ({"activation": "bendy"}, "Unknown activation 'bendy'"),
        ({"layers": {"H9": None}}, "Unknown layer 'H9'.*H4"),
        ({"layers": {"output": None}}, "gives shape"),
        ({"layers": {"H1": "relu"}}, "Keras layer or None"),
    ],
)
def test_a_change_is_made_or_refused(changes, message):
    with pytest.raises(CnnkitError, match=message):
        cnnkit.vary(cnnkit.models.lenet1(), **changes)


def test_an_ablation_is_three_commands(command, few_digits):
    np.savez("few.npz", x=few_digits[0][0][:100], y=few_digits[0][1][:100])
    command("train", "lenet1", "few.npz", "--epochs", 1)
    command("train", "lenet1", "few.npz", "--epochs", 1, "--vary", "pooling=max")
    runs = ["runs/lenet1-few", "runs/lenet1-few-pooling-max"]
    rows = json.loads(command("compare", *runs, "--json", "--plot", "curves.svg").stdout)
    assert [row["differ"] for row in rows] == [
        {"weights": 2578, "pooling": None},
        {"weights": 2546, "pooling": "max"},
    ]
    assert rows[1]["validation_accuracy"] == cnnkit.evaluate(runs[1], "few.npz").accuracy
    assert "Accuracy (validation)" in command("compare", *runs, "--plot", "curves.svg").stdout
    Path("curves.svg").write_text("mine")
    assert "not be replaced" in command("compare", *runs, "--plot", "curves.svg").stderr
    assert kinds(cnnkit.models.lenet1(weights=runs[1]), layers.MaxPooling2D) == ["H2", "H4"]
