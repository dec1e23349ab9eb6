"""How unlike its training data an input is, judged by what some of a model's layers give."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from keras import ops

MOST_VALUES = 4096


def thinned(values: Any) -> Any:
    """Keep evenly spaced columns of a very wide layer."""
    return values[:, :: -(-values.shape[1] // MOST_VALUES)]


@dataclass(frozen=True, eq=False)
class Clusters:
    """A normal distribution for each class, all with one covariance (Lee et al. 2018).

    Attributes:
        mean: Of each value. With `scale`, it standardises them.
        centres: Each class's mean, standardised.
        directions: Those in which a class varies most, as columns. A distance counts for less
            along each, by the square of the column's length.
    """

    mean: np.ndarray
    scale: np.ndarray
    centres: np.ndarray
    directions: np.ndarray

    def squared_distances(self, values: Any) -> Any:
        """Return the Mahalanobis distance from each row to each class, but for a factor."""
        points = (thinned(values) - self.mean) * self.scale
        centres, directions = (ops.cast(x, "float32") for x in (self.centres, self.directions))
        along = _squared_distances(points @ directions, centres @ directions)
        return _squared_distances(points, centres) - along


def _squared_distances(points: Any, centres: Any) -> Any:
    lengths = ops.sum(ops.square(points), 1, keepdims=True) + ops.sum(ops.square(centres), 1)
    return lengths - 2 * points @ ops.transpose(centres)


def log_distance(clusters: Clusters | None, values: Any) -> Any:
    """Return it for the nearest class. With no clusters, the values are distances already."""
    values = ops.convert_to_tensor(values, "float32")
    distances = values if clusters is None else clusters.squared_distances(values)
    return ops.log(ops.maximum(ops.min(distances, 1), 1e-6))


@dataclass(frozen=True, eq=False)
class Novelty:
    """An input is unknown if the weighted sum of its layers' log distances is over `threshold`.

    Attributes:
        clusters: By layer. An RBF layer has None, since it gives each class's distance itself.
    """

    clusters: Mapping[str, Clusters | None]
    weights: tuple[float, ...]
    threshold: float

    def of(self, layers: Mapping[str, Any]) -> Any:
        pairs = zip(self.clusters.items(), self.weights, strict=True)
        return sum(weight * log_distance(own, layers[name]) for (name, own), weight in pairs)

    def to_config(self) -> dict[str, Any]:
        layers = [[name, own and _encoded(own)] for name, own in self.clusters.items()]
        return {"layers": layers, "weights": list(self.weights), "threshold": self.threshold}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        clusters = {name: text and _decoded(text) for name, text in config["layers"]}
        return cls(clusters, tuple(config["weights"]), config["threshold"])


def _encoded(clusters: Clusters) -> str:
    np.savez(buffer := io.BytesIO(), **vars(clusters))
    return base64.b64encode(buffer.getvalue()).decode()


def _decoded(text: str) -> Clusters:
    with np.load(io.BytesIO(base64.b64decode(text))) as arrays:
        return Clusters(**arrays)
