"""Finding a model's scaling, backbone and head, and giving a backbone another head."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Any

import keras

from cnnkit.layers import AuxiliaryHead, Scaling
from cnnkit.models.provenance import layers_of
from cnnkit.spec import Parts, Spec
from cnnkit.tasks.base import SCORES, Task, scores


def head_start(layers: Sequence[keras.Layer]) -> int | None:
    """A head is the last layer that has weights, with the dropout before it and all after it."""
    weighted = [i for i, x in enumerate(layers) if x.weights and not isinstance(x, AuxiliaryHead)]
    if not weighted or isinstance(layers[start := weighted[-1]], keras.Model):
        return None
    while start and isinstance(layers[start - 1], keras.layers.Dropout):
        start -= 1
    return start


def last_activation(model: keras.Model) -> str | None:
    """Return "softmax" or "sigmoid", if the model ends in one."""
    *_, last = layers_of(model)
    name = getattr(getattr(last, "activation", None), "__name__", type(last).__name__.lower())
    return name if name in ("softmax", "sigmoid") else None


def find(model: keras.Model, has_head: bool) -> Parts:
    names = [layer.name for layer in model.layers]
    scaling = next((x.name for x in model.layers[:2] if isinstance(x, Scaling)), None)
    found = Parts(scaling, scores=SCORES if SCORES in names else None)
    if not has_head:
        return replace(found, features=names[-1])
    # A head that is inside another model cannot be cut off.
    start = head_start(model.layers)
    return replace(found, features=names[start - 1], head=names[start]) if start else found


def completed(spec: Spec, model: keras.Model) -> Spec:
    """Name the parts anew if the spec is new, from an earlier release, or from another model."""
    names = {layer.name for layer in model.layers}
    if spec.parts != Parts() and names.issuperset(filter(None, astuple(spec.parts))):
        return spec
    return replace(spec, parts=find(model, SCORES in names or spec.output.is_labelled))


def head_layers(model: Any) -> list[keras.Layer]:
    """Return the layers with weights that belong to a model's task."""
    names = [layer.name for layer in model.layers]
    start = names.index(model.spec.parts.head) if model.spec.parts.head else len(names)
    return [
        layer
        for place, layer in enumerate(model.layers)
        if layer.weights and (place >= start or isinstance(layer, AuxiliaryHead))
    ]


def with_head(backbone: Sequence[Any], task: Task, sides: Sequence[Any]) -> Any:
    """Return a task's outputs, from the outputs of a backbone's layers in their order."""
    maps = next((x for x in reversed(backbone) if len(x.shape) == 4), None)
    return task.activated(scores(task.head(backbone[-1], maps, sides)))
