"""Every network: its count, training, reloading and export."""

import math

import keras
import numpy as np
import pytest
import tensorflow as tf

import cnnkit
from tests.helpers import (
    SMALL_SHAPES,
    TRAINED,
    assert_close,
    data_and_example,
)


def test_the_names_are_the_designed_ones():
    assert set(cnnkit.models.names()) == set(cnnkit.models.__all__) - {
        "build",
        "info",
        "load",
        "names",
    }
    assert len(cnnkit.models.names()) == 24


@pytest.mark.parametrize("name", cnnkit.models.names())
def test_the_default_network_has_the_papers_count(name):
    family = cnnkit.models.info(name)
    with keras.StatelessScope(initialize_variables=False):
        model = family.builder()
    assert sum(math.prod(weight.shape) for weight in model.trainable_weights) == family.parameters
    assert family.source
    assert family.assumptions
    assert {"fast", "paper"} <= family.recipes.keys()


def answer(target, example, kind):
    if kind == "map":
        return cnnkit.track(target, [example, "data/blue/1.jpg"], (8, 4, 6, 12))
    outputs = cnnkit.predict(target, example)[0].outputs
    numbers = [outputs[key] for key in ("probabilities", "features", "mask") if key in outputs]
    return np.concatenate(numbers, axis=None).astype("float32")


@pytest.mark.parametrize("name", TRAINED)
def test_trains_reloads_and_exports(name, small_backbones):
    model = cnnkit.models.build(name, 2, SMALL_SHAPES.get(name))
    data, example = data_and_example(model.spec)
    before = model.trainable_weights[0].numpy()
    cnnkit.train(model, data, epochs=2, validation_fraction=0, verbose=False)
    assert (model.trainable_weights[0].numpy() != before).any()
    model.compiled = False  # The optimizer's slots would only make the file larger.
    model.save("model.keras")
    version = cnnkit.export("model.keras", "models/m")
    ours, served = (answer(target, example, model.spec.output.kind) for target in (model, version))
    assert_close(served, ours, 1e-3)
    if name == "googlenet":
        stored = tf.train.list_variables(str(version / "variables" / "variables"))
        kernels = {tuple(shape) for _, shape in stored if len(shape) == 2}
        assert kernels == {(1024, 2)}  # Nothing of the auxiliary heads.
