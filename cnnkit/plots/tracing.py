"""Watching one example pass through a model, nested and shared layers included."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import keras
import numpy as np

from cnnkit.data.example_files import read_input
from cnnkit.data.images import ArrayImages
from cnnkit.errors import choose
from cnnkit.layers import AuxiliaryHead, LocalResponseNormalization
from cnnkit.models.model import spec_of
from cnnkit.models.provenance import layers_of
from cnnkit.models.recording import Step, recording, replaced
from cnnkit.ops.gradients import custom_gradient
from cnnkit.optional import tf


def leaves(model: keras.Layer) -> list[keras.Layer]:
    return [x for x in layers_of(model) if not isinstance(x, keras.Model | keras.layers.InputLayer)]


def layer_called(model: keras.Model, name: str) -> keras.Layer:
    return choose("layer", name, {layer.name: layer for layer in leaves(model)})


def one_input(model: keras.Model, picture: Any) -> np.ndarray:
    """Return a file, or an array of pixels, as the model's input in a batch of one."""
    image = spec_of(model).image
    if isinstance(picture, str | os.PathLike):
        return read_input(picture, model)[None]
    pixels = np.asarray(picture)
    if pixels.shape == image.shape:
        return pixels[None].astype("float32")
    canvases = ArrayImages("`picture`", pixels[None]).prepared(image).gather([0])
    return image.to_input(canvases).numpy()


def steps(model: keras.Model, inputs: Any) -> list[Step]:
    with recording(leaves(model)) as found:
        model(keras.ops.convert_to_tensor(inputs), training=False)
    return [step for step in found if not isinstance(step.layer, AuxiliaryHead)]


def _with_gradient(
    function: Callable[..., Any], backward: Callable[[Any], Any]
) -> Callable[..., Any]:
    def call(x: Any, **_: Any) -> Any:
        return custom_gradient(lambda x: (function(x), backward))(x)

    return call


@contextmanager
def deconvolving(model: keras.Model) -> Iterator[None]:
    """Make the gradient Zeiler and Fergus's deconvnet.

    Backpropagation already unpools to the recorded maxima and applies the transposed filters. What
    differs: a ReLU rectifies the signal that comes down, and other squashing is passed over.
    """
    with ExitStack() as stack:
        for layer in dict.fromkeys(leaves(model)):
            if isinstance(layer, LocalResponseNormalization | keras.layers.ReLU):
                down = tf.nn.relu if isinstance(layer, keras.layers.ReLU) else tf.identity
                stack.enter_context(replaced(layer, "call", _with_gradient(layer.call, down)))
            elif activation := getattr(layer, "activation", None):
                down = tf.nn.relu if activation is keras.activations.relu else tf.identity
                stack.enter_context(replaced(layer, "activation", _with_gradient(activation, down)))
        yield
