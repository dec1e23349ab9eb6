"""What an exported model takes and gives: its input says the one, and its task the other."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cnnkit.inputs.base import Signature, Tensors
from cnnkit.models.model import Model, spec_of
from cnnkit.models.observing import FEATURES, Observer
from cnnkit.optional import tf

DEFAULT, TENSOR, ABOUT = "serving_default", "tensor", "about"
# Wraps a signature's function. Two signatures share one, which is then traced only once.
type Tracing = Callable[[Signature], Callable[..., Tensors]]


def chosen[T](model: Model, name: str, outputs: Mapping[str, T]) -> dict[str, T]:
    """Return the outputs that the signature of this name gives."""
    spec = spec_of(model)
    if name == FEATURES:
        return {FEATURES: outputs[FEATURES]}
    has_features = spec.serves_features or spec.output.served_key == FEATURES
    return {key: value for key, value in outputs.items() if key != FEATURES or has_features}


def _of_tensors(model: Model) -> Signature:
    observer = Observer(model)
    return spec_of(model).input.tensor_signature(observer.packed, observer.outputs)


def _about(model: Model) -> Signature:
    """Say what the model is. A server that merges requests needs a row in and a row out."""
    spec = spec_of(model)
    facts = {"task": spec.output.kind, "input": spec.input.kind, "labels": spec.output.names}

    def served(rows: tf.Tensor) -> Tensors:
        return {
            key: tf.repeat(tf.constant([fact], tf.string), tf.size(rows), 0)
            for key, fact in facts.items()
        }

    return Signature([tf.TensorSpec((None,), tf.int32, "rows")], served, [np.zeros(1, "int32")])


def of_files(model: Model, ten_crop: bool = False) -> Signature:
    """Take files or sentences, and give every output."""
    spec, observer = spec_of(model), Observer(model)
    spec.output.check_crops(ten_crop)
    return spec.input.signature(observer.packed, observer.outputs, ten_crop)


def signatures(model: Model, ten_crop: bool, traced: Tracing) -> dict[str, Signature]:
    def narrowed(name: str, signature: Signature, function: Callable[..., Any]) -> Signature:
        return replace(signature, function=lambda *inputs: chosen(model, name, function(*inputs)))

    files, tensors = of_files(model, ten_crop), _of_tensors(model)
    shared = traced(files)
    return {
        DEFAULT: narrowed(DEFAULT, files, shared),
        FEATURES: narrowed(FEATURES, files, shared),
        TENSOR: narrowed(TENSOR, tensors, traced(tensors)),
        ABOUT: _about(model),
    }
