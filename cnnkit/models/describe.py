"""Giving a user's own Keras network a spec and, if it needs one, a head."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import keras
import numpy as np
from keras import ops

from cnnkit import tasks
from cnnkit.errors import CnnkitError, choose
from cnnkit.inputs import ImageInput
from cnnkit.layers import Scaling
from cnnkit.models import parts, provenance, trained_weights
from cnnkit.models.model import Model
from cnnkit.spec import Spec

_SCALINGS = {"0..255": (0, 1), "0..1": (0, 255), "-1..1": (127.5, 127.5)}
_OUR_NAMES = {"image", "scaling", "without_channels", "scores", "probabilities"}
# The side that is taken for a backbone that accepts any.
_USUAL_SIDE = 224


def _scales_itself(model: keras.Model) -> bool:
    kinds = keras.layers.Rescaling | keras.layers.Normalization | Scaling
    return any(isinstance(layer, kinds) for layer in provenance.layers_of(model))


def _weighted(model: keras.Model) -> list[keras.Layer]:
    """Return the convolutions and the dense layers, at any depth."""
    leaves = (x for x in provenance.layers_of(model) if not isinstance(x, keras.Model))
    return [layer for layer in leaves if any("kernel" in weight.name for weight in layer.weights)]


def _activation(model: keras.Model, shape: Sequence[int]) -> str | None:
    """Return "softmax" or "sigmoid" if the model ends in one, be it by a layer or by an op."""
    if (named := parts.last_activation(model)) or len(model.output_shape) != 2:
        return named
    noise = np.random.default_rng(0).uniform(0, 1, (3, *shape)).astype("float32")
    answers = ops.convert_to_numpy(model(noise, training=False)).astype("float32")
    sums_to_one = answers.min() >= 0 and np.allclose(answers.sum(-1), 1, atol=1e-2)
    return "softmax" if sums_to_one else None


def _split(model: keras.Model) -> tuple[keras.Model, list[keras.Layer]]:
    """Return a model's backbone and its head's layers, or itself and none if they do not part."""
    layers = [layer for layer in model.layers if not isinstance(layer, keras.layers.InputLayer)]
    start = parts.head_start(layers)
    if (
        not start
        or _OUR_NAMES & {layer.name for layer in layers[start:]}
        or isinstance(model, Model)
    ):
        return model, []
    if isinstance(model, keras.Sequential):
        backbone = [keras.Input(model.input_shape[1:]), *layers[:start]]
        return keras.Sequential(backbone, name=model.name), layers[start:]
    is_chain = all(after.input is before.output for before, after in pairwise(layers[start:]))
    if not (is_chain and layers[-1].output is model.outputs[0]):
        return model, []
    return keras.Model(model.inputs[0], layers[start].input, name=model.name), layers[start:]


def describe(
    model: keras.Model,
    classes: Any = None,
    scaling: str | Scaling | None = None,
    resize: Sequence[int] | None = None,
    task: str = "classes",
    new_head: bool = False,
) -> Model:
    """Return a user's Keras network for pictures as a `cnnkit.Model` that shares its weights.

    A backbone, such as one from `keras.applications` without its top, is given a head.

    Args:
        model: Has one image input. It ends in features or maps, or in a head for the task: a
            softmax, logits or one sigmoid for classes, sigmoids or logits for labels, or a number.
        classes: A count, a list of names, or `data.task`.
        scaling: The pixel range that `model` expects: "0..255", "0..1", "-1..1", or a
            `cnnkit.layers.Scaling`. It may be left out if `model` has a scaling layer of its own.
        resize: The (height, width) that pictures are brought to before they are cropped or padded
            to the model's input. By default the input's own size, or 224 if it takes any.
        task: "classes", "labels", "number" or "mask", unless `classes` is a task.
        new_head: Whether to replace the head that `model` has.

    >>> own = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Flatten(),
    ...                         keras.layers.Dense(2, "softmax")])
    >>> cnnkit.describe(own, classes=["cat", "dog"], scaling="0..1").spec.classes.names
    ('cat', 'dog')
    """
    shape = getattr(model, "input_shape", None)
    if not isinstance(shape, tuple) or isinstance(model.output_shape, list | dict):
        raise CnnkitError("`model` must start with one `keras.Input` and have one output.")
    if scaling is None and not _scales_itself(model):
        raise CnnkitError(
            f"{model.name!r} has no scaling layer, so say which pixels it expects: "
            f"scaling={' or '.join(map(repr, _SCALINGS))}."
        )
    output = classes if isinstance(classes, tasks.Task) else tasks.named(task).of(classes)
    size = tuple(resize or (_USUAL_SIDE, _USUAL_SIDE)) if None in shape[1:3] else shape[1:3]
    sides: Any = (*size, *(shape[3:] or (1,)))
    image = output.framed(ImageInput(sides, tuple(resize or size)))  # type: ignore[arg-type]

    x = pixels = keras.Input(image.shape, name="image")
    if isinstance(scaling, str):
        scaling = Scaling(*choose("scaling", scaling, _SCALINGS), name="scaling")
    if scaling is not None:
        x = scaling(x)
    if len(shape) == 3:
        x = keras.layers.Reshape(size, name="without_channels")(x)

    activation, weighted = _activation(model, x.shape[1:]), _weighted(model)
    keeps_head = output.fits(model.output_shape, activation) and not new_head
    ends_in_dense = bool(weighted) and isinstance(weighted[-1], keras.layers.Dense)
    has_head = (
        keeps_head or activation is not None or (ends_in_dense and len(model.output_shape) == 2)
    )
    backbone, head = _split(model) if has_head else (model, [])
    if has_head and not keeps_head and not (new_head and head):
        advice = "Give a backbone" if new_head else "To replace its head, give `new_head=True`"
        raise CnnkitError(
            f"`classes` has {output.units} entries, but {model.name!r} gives shape "
            f"{model.output_shape}. {advice}."
        )
    x = backbone(x)
    if keeps_head:
        for layer in head:
            x = layer(x)
        x = output.after_own_head(x, activation)
        if weighted and provenance.has_learned(weighted[-1]):
            output = output.for_trained_head()
    else:
        x = parts.with_head([x], output, image.shape)

    described = Model(pixels, x, name=f"described_{model.name}", spec=Spec(image, output))
    is_trained = not keeps_head and bool(weighted) and provenance.has_learned(weighted[0])
    described.spec = replace(described.spec, pretrained=is_trained)
    if is_trained:
        trained_weights.zero_head(described)
    for inner in provenance.layers_of(model):
        if isinstance(inner, Model) and inner.trained_on is not None:
            described.trained_on = provenance.joined(described.trained_on, inner.trained_on)
    return described
