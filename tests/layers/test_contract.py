"""What every layer must do, whatever its maths."""

import keras
import numpy as np
import pytest

from cnnkit import layers
from tests.helpers import assert_close, noise

MAPS = (8, 8, 4)
CASES = [
    (layers.Conv2D, {"filters": 4, "kernel_size": 3, "groups": 2, "padding": "same"}, MAPS),
    (layers.Conv2D, {"filters": 2, "kernel_size": 3, "connections": [[0, 3], [1]]}, MAPS),
    (layers.Dense, {"units": 3, "kernel_initializer": "he_normal"}, (5,)),
    (layers.LocalResponseNormalization, {"size": 3, "alpha": 0.1}, MAPS),
    (layers.MaxPooling2D, {"pool_size": 3, "strides": 2}, MAPS),
    (layers.Conv2D, {"filters": 2, "kernel_size": 3, "bias_per_unit": True}, MAPS),
    (layers.Padding, {"width": 2, "value": -1}, MAPS),
    (layers.Subsampling, {"depth_multiplier": 2}, MAPS),
    (layers.RBFOutput, {"units": 3, "seed": 4}, (9,)),
    (layers.Scaling, {"centre": [1, 2, 3, 4], "spread": 2, "unit_length": True}, MAPS),
    (layers.Subsampling, {"activation": "tanh", "kernel_initializer": "lecun98"}, MAPS),
    (layers.AuxiliaryHead, {"head": keras.layers.Activation("tanh"), "loss_weight": 0.2}, (5,)),
    (layers.CCells, {"pool_size": 3, "padding": (1, 0)}, MAPS),
    (layers.CentreMatch, {}, MAPS),
    (layers.CompetitiveOutput, {"units": 3, "cells": 4, "mixed": 2}, (5,)),
    (layers.Conv1D, {"filters": 2, "kernel_size": 3, "padding": "wide"}, (6, 4)),
    (layers.Conv2D, {"filters": 2, "kernel_size": 3, "padding": "wide"}, MAPS),
    (layers.DropConnect, {"units": 3, "activation": "tanh", "rate": 0.2}, (5,)),
    (layers.FrameMaps, {"frame": 1}, (4, 4, 6)),
    (layers.GlobalTemporalPooling, {}, (6, 4)),
    (layers.LayerNormalization, {"epsilon": 1e-6}, MAPS),
    (layers.LayerScale, {"start": 0.5}, MAPS),
    (layers.LocallyConnected2D, {"filters": 2, "kernel_size": 2, "region": 2}, MAPS),
    (layers.LogMelSpectrogram, {"sample_rate": 8000, "hop": 16, "window": 32, "bins": 8}, (64,)),
    (layers.LpPooling2D, {"pool_size": 3, "strides": 2, "p": 3}, MAPS),
    (layers.MixedPooling2D, {"max_share": 0.3, "seed": 1}, MAPS),
    (layers.PyramidLevel, {"level": 1, "window": 3}, (8, 8, 3)),
    (layers.RandomizedLeakyReLU, {"lower": 0.1}, (5,)),
    (layers.SCells, {"planes": 3, "kernel_size": 3, "learning_selectivity": 5.0}, MAPS),
    (layers.SentenceConvolution, {"words": 9, "dimensions": 4, "filters": 2}, (5,)),
    (layers.SparseAutoencoder, {"units": 3}, (5,)),
    (layers.StochasticPooling2D, {}, MAPS),
    (layers.Whitening, {"method": "pca", "components": 3, "remove_mean": True}, (5,)),
]
each_layer = pytest.mark.parametrize(("kind", "arguments", "shape"), CASES)


def example(kind, shape):
    x = noise(3, *shape)
    return abs(3 * x).astype("int32") if kind is layers.SentenceConvolution else x


def test_every_layer_has_a_case():
    assert {case[0].__name__ for case in CASES} == set(layers.__all__)


@each_layer
def test_calls_saving_and_a_fit_step(kind, arguments, shape):
    layer, x = kind(**arguments), example(kind, shape)
    below = [] if kind is layers.SentenceConvolution else [keras.layers.Dense(shape[-1])]
    model = keras.Sequential([keras.Input(shape), *below, layer])
    if kind is layers.CompetitiveOutput:  # Its cells start empty.
        layer.references.assign(noise(*layer.references.shape))
    y = model(x)
    assert tuple(y.shape[1:]) == model.output_shape[1:]
    assert kind.from_config(layer.get_config()).get_config() == layer.get_config()
    model.save("model.keras")
    assert_close(keras.saving.load_model("model.keras").predict(x, verbose=0), y)
    before = [weight.numpy() for weight in model.trainable_weights]
    model.compile("sgd", "mse")
    model.train_on_batch(x, np.ones(y.shape))
    assert all((a != b.numpy()).any() for a, b in zip(before, model.trainable_weights, strict=True))


@each_layer
def test_mixed_precision(kind, arguments, shape):
    x, full, mixed = (
        example(kind, shape),
        kind(**arguments),
        kind(**arguments, dtype="mixed_float16"),
    )
    expected = full(x)
    mixed(x)
    mixed.set_weights(full.get_weights())
    assert_close(keras.ops.cast(mixed(x), "float32"), expected, 1e-2)
