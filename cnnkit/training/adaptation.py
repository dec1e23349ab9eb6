"""Fitting a model's input to data: its scaling, whitening, vocabulary or size."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from cnnkit.data import Split
from cnnkit.data.example_files import ExampleFiles
from cnnkit.data.examples import spread_rows
from cnnkit.errors import CnnkitError, choose
from cnnkit.inputs import text
from cnnkit.inputs.image import to_input
from cnnkit.layers import Scaling, Whitening
from cnnkit.models.model import spec_of
from cnnkit.spec import AudioInput, ImageInput, Input, TextInput
from cnnkit.statistics import moments

MOST_WORDS = 50_000
_SHORTEST_CLIP_SECONDS = 0.25
_MOST_STRETCHES = 8
_MEASURED = 500
# Each gives the centre and the spread of every channel.
_METHODS = {
    "z_score": lambda m: (m.mean, np.sqrt(np.diag(m.covariance).clip(0))),
    "min_max": lambda m: (m.least, m.most - m.least),
    "mean_normalisation": lambda m: (m.mean, m.most - m.least),
    "mean_subtraction": lambda m: (m.mean, np.ones(1)),
    "unit_length": lambda m: (np.zeros(1), np.ones(1)),
}


def commonest_words(split: Split, most: int) -> tuple[str, ...]:
    counts: Counter[bytes] = Counter()
    for texts in split.prepared(TextInput()):
        counts.update(text.words(texts).values.numpy())
    return tuple(word.decode() for word, _ in counts.most_common(most))


def arguments_for(own: Input, split: Split) -> dict[str, Any]:
    """Return the builder's arguments that suit an input to the data, never above its own size."""
    split.examples.require(own.kind)
    if isinstance(own, TextInput):
        return {"vocabulary": commonest_words(split, MOST_WORDS)}
    some = split.subset(spread_rows(len(split), _MEASURED))
    if isinstance(own, AudioInput) and isinstance(split.examples, ExampleFiles):
        rates, seconds = np.transpose(split.examples.rates_and_seconds(some.rows))
        rate = min(int(np.percentile(rates, 50, method="lower")), own.sample_rate)
        clip = np.clip(
            np.percentile(seconds, 95), _SHORTEST_CLIP_SECONDS, own.samples / own.sample_rate
        )
        return {"sample_rate": rate, "input_shape": (round(clip * rate),)}
    if isinstance(own, ImageInput) and own.framing == "stretch":
        size = np.median([picture.shape[-3:-1] for picture in some.pixels()], 0)
        size *= min(1, max(own.crop) / size.max())
        return {"input_shape": (*(max(16, 4 * round(side / 4)) for side in size), own.shape[2])}
    return {}


def _fit_scaling(model: Any, split: Split, method: str) -> None:
    image = spec_of(model).image
    measure = choose("scaling method", method.replace("normalization", "normalisation"), _METHODS)
    layer = next((layer for layer in model.layers[:2] if isinstance(layer, Scaling)), None)
    if layer is None:
        raise CnnkitError(f"{model.name!r} has no `Scaling` layer. Describe it with `scaling=`.")
    centre, spread = measure(moments(split.prepared(image)))
    layer.set_values(centre, np.where(spread > 1e-3, spread, 1), method == "unit_length")
    for whitening in model.layers[2:3]:
        if isinstance(whitening, Whitening):
            whitening.adapt(layer(to_input(batch, image)) for batch in split.prepared(image))


def adapt(model: Any, split: Split, method: str = "z_score") -> None:
    """Fit a model's input to a training split. The result is saved with the model.

    For pictures, that is its `Scaling` layer, and a `Whitening` layer that follows it. For
    sentences, it is the vocabulary, unless the model has one: its weights belong to those words.
    For sounds, it is how many stretches of a long one training draws from.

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
    if isinstance(spec.input, ImageInput):
        _fit_scaling(model, split, method)
    elif isinstance(spec.input, TextInput) and not spec.input.vocabulary:
        words = commonest_words(split, spec.options["vocabulary"])
        model.spec = replace(spec, input=TextInput(words))
    elif isinstance(spec.input, AudioInput) and isinstance(split.examples, ExampleFiles):
        split.examples.require(spec.input.kind)
        rows = split.rows[spread_rows(len(split), _MEASURED)]
        _, seconds = np.transpose(split.examples.rates_and_seconds(rows))
        clips = np.percentile(seconds, 90) * spec.input.sample_rate / spec.input.samples
        stretches = int(np.clip(round(clips), 1, _MOST_STRETCHES))
        model.spec = replace(spec, input=replace(spec.input, stretches=stretches))
