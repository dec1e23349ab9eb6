"""Means and covariances, in one pass and constant memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cnnkit.errors import CnnkitError

_PIXELS_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Moments:
    """Each has one entry for each channel, and the covariance one for each pair."""

    mean: np.ndarray
    covariance: np.ndarray
    least: np.ndarray
    most: np.ndarray


def moments(images: Iterable[Any]) -> Moments:
    """Measure images, or batches of them, whose last axis is the channels."""
    count, total, products, least, most = 0, np.zeros(1), np.zeros(1), np.inf, -np.inf
    for item in images:
        pixels = np.asarray(item).reshape(-1, item.shape[-1])
        for start in range(0, len(pixels), _PIXELS_AT_ONCE):
            planes = pixels[start : start + _PIXELS_AT_ONCE].T.astype("float64", order="C")
            count += planes.shape[1]
            total, products = total + planes.sum(1), products + planes @ planes.T
            least, most = np.minimum(least, planes.min(1)), np.maximum(most, planes.max(1))
    if not count:
        raise CnnkitError("There are no images to measure.")
    mean = total / count
    return Moments(mean, products / count - np.outer(mean, mean), np.array(least), np.array(most))
