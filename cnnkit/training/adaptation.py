"""Fitting a model to data before it is trained: its scaling, its input and its task."""

from dataclasses import replace
from typing import Any

import numpy as np

from cnnkit.data import Split
from cnnkit.errors import CnnkitError, choose
from cnnkit.layers import Whitening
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


def _fit_scaling(model: Any, split: Split, method: str) -> None:
    spec = spec_of(model)
    measure = choose("scaling method", method.replace("normalization", "normalisation"), _METHODS)
    if spec.parts.scaling is None:
        raise CnnkitError(f"{model.name!r} has no `Scaling` layer. Describe it with `scaling=`.")
    scaling = model.get_layer(spec.parts.scaling)
    centre, spread = measure(moments(split.prepared(spec.input)))
    scaling.set_values(centre, np.where(spread > 1e-3, spread, 1), method == "unit_length")
    if isinstance(whitening := model.layers[model.layers.index(scaling) + 1], Whitening):
        whitening.adapt(scaling(spec.input.to_input(x)) for x in split.prepared(spec.input))


def adapt(model: Any, split: Split, method: str = "z_score") -> None:
    """Fit a model's input to a training split. The result is saved with the model.

    For pictures, that is its `Scaling` layer, a `Whitening` layer that follows it, and the
    range of those with more than 8 bits. For sentences, it is the vocabulary, unless the model
    has one: its weights belong to those words. For sounds, it is how many stretches of a long one
    training draws from. A model of a number also takes the targets' mean and deviation, unless it
    has them.

    Args:
        method: For each channel, "z_score" is (x - mean) / deviation, "min_max" is
            (x - min) / (max - min), "mean_normalisation" is (x - mean) / (max - min), and
            "mean_subtraction" is x - mean. "unit_length" divides each picture by its length.

    >>> model = cnnkit.models.lenet5()
    >>> cnnkit.adapt(model, cnnkit.data.load("digits").train, "min_max")
    >>> model.get_layer("scaling").spread
    array([255.], dtype=float32)
    """
    spec = spec_of(model)
    model.spec = spec = replace(spec, input=spec.input.with_range_of(split.examples))
    if spec.input.is_scaled:
        _fit_scaling(model, split, method)
    split.examples.require(spec.input.kind)
    # Any examples serve to fit the input, whatever their labels.
    is_same_task = (split.task.kind, split.task.units) == (spec.output.kind, spec.output.units)
    task = spec.output.adapted(split) if is_same_task else spec.output
    model.spec = replace(spec, input=spec.input.adapted(split, spec.options), output=task)
