"""Means and covariances, in one pass and constant memory, and intervals for accuracies."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cnnkit.errors import CnnkitError

_PIXELS_AT_ONCE = 1 << 15
# A normal variable is within this many deviations of its mean 95% of the time.
_Z = 1.959964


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


def spread_rows(count: int, most: int) -> np.ndarray:
    """Return up to `most` rows, evenly spaced."""
    return np.arange(0, count, -(-count // most))


def groups_of(keys: np.ndarray) -> list[np.ndarray]:
    """Return the rows of each key that several have."""
    order = np.argsort(keys, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    return [rows for rows in groups if len(rows) > 1]


def interval(share: float, count: float) -> tuple[float, float]:
    """Return Wilson's 95% interval for a share of `count` independent trials."""
    pull = _Z**2 / count
    middle, half = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return max((middle - half) / (1 + pull), 0.0), min((middle + half) / (1 + pull), 1.0)


def grouped_interval(right: np.ndarray, totals: np.ndarray) -> tuple[float, float]:
    """Return a 95% interval for trials that come in groups, as pixels do in pictures.

    They count as the number of independent trials that would vary as much as the groups do.
    """
    groups, total = len(totals), max(int(totals.sum()), 1)
    share = float(right.sum() / total)
    # One more group, wholly right or wrong, stands for what a few groups cannot show.
    squares = ((right - share * totals) ** 2).sum() + share * (1 - share) * (total / groups) ** 2
    variance = squares / total**2
    return interval(share, min(share * (1 - share) / variance, total) if variance else groups)
