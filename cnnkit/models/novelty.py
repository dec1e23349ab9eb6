"""How unlike its training data an input is, judged by what some of a model's layers give."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from keras import ops

_MOST_VALUES = 4096


def directions(values: Any) -> Any:
    """Scale rows to length 1. Of a very wide layer, evenly spaced values are enough."""
    values = ops.convert_to_tensor(values, "float32")[:, :: -(-values.shape[1] // _MOST_VALUES)]
    return values * ops.rsqrt(ops.sum(ops.square(values), 1, keepdims=True) + 1e-20)


def log_distance(prototypes: np.ndarray | None, values: Any) -> Any:
    """Go by the nearest prototype's cosine. With none, the values are distances already."""
    if prototypes is not None:
        values = 1 - ops.matmul(directions(values), prototypes.T.astype("float32"))
    return ops.log(ops.maximum(ops.min(values, 1), 0) + 1e-3)


@dataclass(frozen=True, eq=False)
class Novelty:
    """An input is unknown if the weighted sum of its layers' log distances is over `threshold`.

    Attributes:
        prototypes: By layer, the mean directions of small groups of training examples. An RBF layer
            has None, since it gives each class's distance itself.
    """

    prototypes: Mapping[str, np.ndarray | None]
    weights: tuple[float, ...]
    threshold: float

    def of(self, layers: Mapping[str, Any]) -> Any:
        pairs = zip(self.prototypes.items(), self.weights, strict=True)
        return sum(weight * log_distance(own, layers[name]) for (name, own), weight in pairs)

    def to_config(self) -> dict[str, Any]:
        layers = [[name, _encoded(own)] for name, own in self.prototypes.items()]
        return {"layers": layers, "weights": list(self.weights), "threshold": self.threshold}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        prototypes = {name: _decoded(text) for name, text in config["layers"]}
        return cls(prototypes, tuple(config["weights"]), config["threshold"])


def _encoded(array: np.ndarray | None) -> str | None:
    if array is None:
        return None
    np.save(buffer := io.BytesIO(), array)
    return base64.b64encode(buffer.getvalue()).decode()


def _decoded(text: str | None) -> np.ndarray | None:
    return None if text is None else np.load(io.BytesIO(base64.b64decode(text)))
