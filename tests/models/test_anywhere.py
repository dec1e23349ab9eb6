"""Every network on whichever backend Keras has, in full and in mixed precision."""

import keras
import numpy as np
import pytest

import cnnkit
from tests.helpers import SMALL_SHAPES, TRAINED, assert_close, noise

# The Neocognitron learns with no gradient, and the rest add no layer that is not stepped.
TOO_SLOW_TO_STEP = {
    "neocognitron",
    "googlenet",
    "zfnet",
    "vgg11",
    "deepid2",
    "lenet4",
    "resnet18",
    "convnext_tiny",
}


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
def test_mixed_precision_answers_alike_and_trains(name, small_backbones):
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
    x, compiles = example(full), keras.backend.backend() == "jax"
    # One compiled graph is quickest on JAX, and single ops on TensorFlow.
    answers, expected = (m.predict_on_batch(x) if compiles else m(x) for m in (mixed, full))
    assert keras.backend.standardize_dtype(answers.dtype) == "float32"
    assert_close(answers, expected, 0.1)
    if name in TOO_SLOW_TO_STEP:
        return
    before = mixed.trainable_weights[-1].numpy()
    mixed.compile(keras.optimizers.SGD(0.01), run_eagerly=not compiles)
    assert np.isfinite(mixed.train_on_batch(x, targets(mixed)))
    assert (mixed.trainable_weights[-1].numpy() != before).any()
