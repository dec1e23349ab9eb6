"""Every network on whichever backend Keras has, in full and in mixed precision."""

import keras
import numpy as np
import pytest

import cnnkit
from tests.helpers import SMALL_SHAPES, TRAINED, assert_close, noise


def example(model):
    shape = (2, *(side or 6 for side in model.input_shape[1:]))
    if model.spec.input.kind == "text":
        return np.arange(12).reshape(shape)
    return noise(*shape) / 4 if model.spec.input.kind == "audio" else 120 + 40 * noise(*shape)


def targets(model):
    shape = (2, *model.output_shape[1:])
    if model.spec.output.kind == "map":
        return np.full(shape, 2 / np.prod(shape), "float32")
    return np.zeros(shape[:-1], "int32")


@pytest.mark.parametrize("name", TRAINED)
def test_mixed_precision_answers_alike_and_trains(name):
    full = cnnkit.models.build(name, 2, SMALL_SHAPES.get(name))
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        mixed = cnnkit.models.build(name, 2, SMALL_SHAPES.get(name))
    finally:
        keras.config.set_dtype_policy("float32")
    if name == "neocognitron":  # Its top starts empty.
        cells = full.get_layer("top").references
        cells.assign(abs(noise(*cells.shape)))
    mixed.set_weights(full.get_weights())
    x = example(full)
    answers = mixed(x)
    assert keras.backend.standardize_dtype(answers.dtype) == "float32"
    assert_close(answers, full(x), 0.1)

    before = mixed.trainable_weights[-1].numpy()
    mixed.compile(keras.optimizers.SGD(0.01), run_eagerly=keras.backend.backend() != "jax")
    assert np.isfinite(mixed.train_on_batch(x, targets(mixed)))
    assert (mixed.trainable_weights[-1].numpy() != before).any()
