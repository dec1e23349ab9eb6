"""Giving a user's own Keras classifier a spec."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cnnkit.errors import CnnkitError, choose
from cnnkit.layers import Scaling
from cnnkit.models.family import scores
from cnnkit.models.model import Model
from cnnkit.models.provenance import joined, layers_of
from cnnkit.spec import Classes, ImageInput, Spec

_SCALINGS = {"0..255": (0, 1), "0..1": (0, 255), "-1..1": (127.5, 127.5)}


def _scales_itself(model: keras.Model) -> bool:
    kinds = keras.layers.Rescaling | keras.layers.Normalization | Scaling
    return any(isinstance(layer, kinds) for layer in layers_of(model))


def _as_classifier(model: keras.Model, x: Any, count: int) -> Any:
    """Return probabilities for `count` classes, from a model's softmax, logits or one sigmoid."""
    *_, last = layers_of(model)
    sigmoid = getattr(last, "activation", None) is keras.activations.sigmoid
    if len(x.shape) != 2 or x.shape[1] != count:
        if not (sigmoid and x.shape[1:] == (1,) and count == 2):
            raise CnnkitError(
                f"`classes` has {count} entries, but {model.name!r} gives shape {x.shape}."
            )
        both = Scaling(centre=[1, 0], spread=[-1, 1], name="probabilities")  # 1 - p, and p.
        return both(x)
    if sigmoid:
        raise CnnkitError(
            f"{model.name!r} ends in a sigmoid for each class. End it in a softmax or in logits."
        )
    noise = np.random.default_rng(0).uniform(0, 1, (3, *model.input_shape[1:])).astype("float32")
    answers = ops.convert_to_numpy(model(noise, training=False)).astype("float32")
    if answers.min() >= 0 and np.allclose(answers.sum(-1), 1, atol=1e-2):
        return x
    return keras.layers.Activation("softmax", dtype="float32", name="probabilities")(scores(x))


def describe(
    model: keras.Model,
    classes: Any,
    scaling: str | Scaling | None = None,
    resize: Sequence[int] | None = None,
) -> Model:
    """Return a user's Keras image classifier as a `cnnkit.Model` that shares its weights.

    Args:
        model: Has one image input of a fixed size, and ends in a softmax, logits or one sigmoid.
        classes: A count or a list of names.
        scaling: The pixel range that `model` expects: "0..255", "0..1", "-1..1", or a
            `cnnkit.layers.Scaling`. It may be left out if `model` has a scaling layer of its own.
        resize: The (height, width) that pictures are brought to before they are cropped or padded
            to the model's input. By default, the input's own size.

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
    sides: Any = shape[1:] if len(shape) != 3 else (*shape[1:], 1)
    image = ImageInput(sides, tuple(resize or sides[:2]))  # type: ignore[arg-type]
    output = Classes.of(classes)
    x = pixels = keras.Input(image.shape, name="image")
    if isinstance(scaling, str):
        scaling = Scaling(*choose("scaling", scaling, _SCALINGS), name="scaling")
    if scaling is not None:
        x = scaling(x)
    if len(shape) == 3:
        x = keras.layers.Reshape(shape[1:], name="without_channels")(x)
    x = _as_classifier(model, model(x), len(output.names))
    described = Model(pixels, x, name=f"described_{model.name}", spec=Spec(image, output))
    for inner in layers_of(model):
        if isinstance(inner, Model) and inner.trained_on is not None:
            described.trained_on = joined(described.trained_on, inner.trained_on)
    return described
