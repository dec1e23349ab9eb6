"""Where a model's weights came from: the examples that it learned from, and what was random."""

import base64
import hashlib
import math
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

_SAMPLED_VALUES = 1 << 16


def encoded(identities: np.ndarray | None) -> str | None:
    if identities is None:
        return None
    return base64.b64encode(identities.astype("<i8").tobytes()).decode()


def decoded(text: str | None) -> np.ndarray | None:
    return None if text is None else np.frombuffer(base64.b64decode(text), "<i8")


def joined(earlier: np.ndarray | None, identities: np.ndarray) -> np.ndarray:
    return np.unique(identities) if earlier is None else np.union1d(earlier, identities)


def layers_of(layer: keras.Layer) -> Iterator[keras.Layer]:
    """Yield a layer, and all that are in the models inside it."""
    yield layer
    for inner in getattr(layer, "layers", ()):
        yield from layers_of(inner)


def weight_digest(weight: Any) -> bytes:
    """Hash values from all over a weight. Training changes nearly all, so a sample is enough."""
    step = math.prod(weight.shape) // _SAMPLED_VALUES | 1
    sample = keras.ops.cast(keras.ops.reshape(weight, (-1,))[::step], "float32")
    return hashlib.sha256(keras.ops.convert_to_numpy(sample).tobytes()).digest()


def drawn_digests(layer: keras.Layer) -> set[bytes]:
    """Return the digests of a layer's weights as first drawn. Initializers repeat themselves."""
    named = (
        (weight, getattr(layer, f"{weight.name.removesuffix('_kernel')}_initializer", None))
        for weight in ([] if isinstance(layer, keras.Model) else layer.weights)
    )
    return {weight_digest(draw(weight.shape, dtype=weight.dtype)) for weight, draw in named if draw}


def has_learned(layer: keras.Layer) -> bool:
    """Say whether a layer's bias, or else its first weight, is no longer as it was drawn."""
    weight = next((weight for weight in layer.weights if weight.name == "bias"), layer.weights[0])
    return weight_digest(weight) not in drawn_digests(layer)
