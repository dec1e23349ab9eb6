"""Fitting a model's input scaling to data."""

from typing import Any

import numpy as np

from cnnkit.data import Split
from cnnkit.errors import CnnkitError, choose
from cnnkit.inputs.image import to_input
from cnnkit.layers import Scaling, Whitening
from cnnkit.models.model import spec_of
from cnnkit.statistics import moments

# Each gives the centre and the spread of every channel.
_METHODS = {
    "z_score": lambda m: (m.mean, np.sqrt(np.diag(m.covariance).clip(0))),
    "min_max": lambda m: (m.least, m.most - m.least),
    "mean_normalisation": lambda m: (m.mean, m.most - m.least),
    "mean_subtraction": lambda m: (m.mean, np.ones(1)),
    "unit_length": lambda m: (np.zeros(1), np.ones(1)),
}


def adapt(model: Any, split: Split, method: str = "z_score") -> None:
    """Fit the model's `Scaling` layer to a training split. The result is saved with the model.

    A `Whitening` layer that follows it is fitted too.

    Args:
        method: For each channel, "z_score" is (x - mean) / deviation, "min_max" is
            (x - min) / (max - min), "mean_normalisation" is (x - mean) / (max - min), and
            "mean_subtraction" is x - mean. "unit_length" divides each picture by its length.

    >>> model = cnnkit.models.lenet5()
    >>> cnnkit.adapt(model, cnnkit.data.load("digits").train, "min_max")
    >>> model.get_layer("scaling").spread
    array([255.], dtype=float32)
    """
    image = spec_of(model).input
    measure = choose("scaling method", method.replace("normalization", "normalisation"), _METHODS)
    layer = next((layer for layer in model.layers[:2] if isinstance(layer, Scaling)), None)
    if layer is None:
        raise CnnkitError(f"{model.name!r} has no `Scaling` layer. Describe it with `scaling=`.")
    centre, spread = measure(moments(split.pixels(image)))
    layer.set_values(centre, np.where(spread > 1e-3, spread, 1), method == "unit_length")
    for whitening in model.layers[2:3]:
        if isinstance(whitening, Whitening):
            whitening.adapt(layer(to_input(batch, image)) for batch in split.pixels(image))
    # Functions traced before now hold the old values as constants.
    model.train_function = model.test_function = model.predict_function = None
