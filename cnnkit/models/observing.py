"""A model's answers and its features, from one pass through it."""

import math
from typing import Any, NamedTuple

import keras
from keras import ops

from cnnkit.layers import AuxiliaryHead, RBFOutput
from cnnkit.models.bridge import bridged
from cnnkit.models.model import Model, spec_of
from cnnkit.models.provenance import layers_of
from cnnkit.models.recording import recording
from cnnkit.optional import tf

FEATURES = "features"


class Observed(NamedTuple):
    """`layers` has a row for each example: under FEATURES, and under any other watched layer."""

    answers: Any
    layers: dict[str, Any]


def answer(model: Model, inputs: Any) -> Any:
    """Run a model for inference. A classifier gives probabilities, even if it ends in scores."""
    return spec_of(model).output.answers(ops.cast(model(inputs, training=False), "float32"))


def pooled(values: Any) -> Any:
    """Average maps over their positions."""
    values, positions = ops.cast(values, "float32"), tuple(range(1, len(values.shape) - 1))
    return ops.mean(values, positions) if positions else values


def _flat(values: Any) -> Any:
    return ops.reshape(ops.cast(values, "float32"), (-1, math.prod(values.shape[1:])))


def watched_layers(model: Model) -> list[keras.Layer]:
    """Return LeNet-5's RBF layer and its last maps, which show best what it does not know."""
    if not (distances := [layer for layer in model.layers if isinstance(layer, RBFOutput)]):
        return []
    shapes = {layer: layer.output.shape[1:] for layer in model.layers[1:]}
    maps = [layer for layer, shape in shapes.items() if len(shape) == 3 and (shape[0] or 0) > 1]
    return [distances[-1], *maps[-1:]]


class Observer:
    """Gives all that it sees in one row for each input.

    So an input that averages over crops or stretches of sound does that with the features too.
    """

    def __init__(self, model: Model) -> None:
        self._model, name = model, spec_of(model).parts.features
        self._watched = watched_layers(model)
        # A head that is inside another model cannot be cut off, but its input can be seen.
        self._takes_input = name is None
        weighted = [x for x in layers_of(model) if x.weights and not isinstance(x, AuxiliaryHead)]
        self._features = model.get_layer(name) if name else (weighted or model.layers)[-1]
        self._shapes: dict[str, tuple[int, ...]] = {}
        self.packed = bridged(model, self._packed)

    def _packed(self, inputs: Any) -> Any:
        with recording([self._features, *self._watched]) as steps:
            answers = answer(self._model, inputs)
        seen = {step.layer: step for step in steps}
        step = seen.get(self._features)
        features = inputs if step is None else step.inputs[0] if self._takes_input else step.output
        parts = {"": answers, FEATURES: pooled(features)}
        parts |= {layer.name: _flat(seen[layer].output) for layer in self._watched}
        self._shapes = {name: tuple(part.shape[1:]) for name, part in parts.items()}
        return ops.concatenate([*map(_flat, parts.values())], 1)

    def unpacked(self, rows: Any) -> Observed:
        parts, start = {}, 0
        for name, shape in self._shapes.items():
            parts[name] = tf.reshape(rows[:, start : start + math.prod(shape)], (-1, *shape))
            start += math.prod(shape)
        return Observed(parts.pop(""), parts)

    def outputs(self, rows: Any) -> dict[str, Any]:
        """Return what an export gives, with the features."""
        observed, novelty = self.unpacked(rows), self._model.novelty
        outputs = {FEATURES: observed.layers[FEATURES]}
        outputs |= spec_of(self._model).output.served(observed.answers)
        if novelty is not None:
            outputs["unknown"] = (
                bridged(self._model, novelty.of)(observed.layers) > novelty.threshold
            )
        return outputs
