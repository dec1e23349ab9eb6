"""How alike grey thumbnails are: roughly, for all pairs, and closely, for the likely ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cnnkit.optional import tf

SIDE = 32
_WAVES = 10
# Each picture is compared whole, mirrored, and by its middle at these sizes.
_VIEWS = ((1.0, False), (1.0, True), (0.92, False), (0.82, False))
_LEAST_ROUGH_LIKENESS, _NEIGHBOURS = 0.6, 4
_PAIRS_AT_ONCE = 1 << 23
_PLACES = np.arange(SIDE, dtype="float32")


class Pair(NamedTuple):
    """Two places among the thumbnails, and the view of the first that is like the second."""

    first: int
    second: int
    zoom: float
    is_mirrored: bool


def _waves(zoom: float) -> np.ndarray:
    """Return cosines across the middle of a thumbnail, as rows."""
    places = ((_PLACES + 0.5) / SIDE - 0.5) / zoom + 0.5
    inside = (0.5 + np.minimum(places, 1 - places) * SIDE * zoom).clip(0, 1)
    waves = np.cos(np.pi * np.arange(_WAVES)[:, None] * places) * inside
    # Without its mean, a wave does not answer to brightness.
    waves[1:] -= waves[1:].sum(1, keepdims=True) / inside.sum() * inside
    return waves.astype("float32")


def _outlines(thumbnails: np.ndarray, zoom: float, mirrored: bool) -> np.ndarray:
    """Describe each picture by its slowest waves, as a row of length 1, or less if it is blank."""
    down = _waves(zoom)
    across = down[:, ::-1] if mirrored else down
    # The slowest are the strongest in any photo, and would hide the rest.
    emphasis = np.hypot(*np.indices((_WAVES, _WAVES), "float32"))
    rows = (down @ thumbnails @ across.T * emphasis).reshape(len(thumbnails), -1)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(100)


def _rough_pairs(thumbnails: np.ndarray) -> Iterator[tuple[float, Pair]]:
    whole = _outlines(thumbnails, 1, False)
    step = max(_PAIRS_AT_ONCE // len(whole), 1)
    for view in _VIEWS:
        outlines = _outlines(thumbnails, *view)
        for start in range(0, len(whole), step):
            alike = outlines[start : start + step] @ whole.T
            np.fill_diagonal(alike[:, start:], 0)
            for row in np.flatnonzero(alike.max(1) > _LEAST_ROUGH_LIKENESS):
                others = np.flatnonzero(alike[row] > _LEAST_ROUGH_LIKENESS)
                for other in others[np.argsort(-alike[row, others])[:_NEIGHBOURS]]:
                    yield alike[row, other], Pair(int(start + row), int(other), *view)


def likely_pairs(thumbnails: np.ndarray) -> list[Pair]:
    """Return the pairs that are roughly alike, the likeliest first."""
    pairs: dict[frozenset[int], Pair] = {}
    for _, pair in sorted(_rough_pairs(thumbnails), reverse=True):
        pairs.setdefault(frozenset(pair[:2]), pair)
    return list(pairs.values())


def _blurred(pictures: np.ndarray, width: float) -> np.ndarray:
    weights = np.exp(-(((_PLACES[:, None] - _PLACES) / width) ** 2) / 2)
    weights /= weights.sum(1, keepdims=True)
    return weights @ pictures @ weights.T


def _warped(pictures: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """`maps` take a place, from the middle, to where it is read. Outside there is NaN."""
    middle = (SIDE - 1) / 2
    shifts = maps[..., 2] + middle - middle * maps[..., :2].sum(-1)
    rows = np.dstack([maps[..., :2], shifts]).reshape(-1, 6)
    warped = tf.raw_ops.ImageProjectiveTransformV3(
        images=pictures[..., None],
        transforms=np.pad(rows, [(0, 0), (0, 2)]).astype("float32"),
        output_shape=(SIDE, SIDE),
        fill_value=np.nan,
        interpolation="BILINEAR",
    )
    return warped.numpy()[..., 0]


def _aligning(moved: np.ndarray, fixed: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """Improve affine maps by Lucas and Kanade's method, from coarse to fine."""
    y, x = np.indices((SIDE, SIDE), "float32") - (SIDE - 1) / 2
    for width in (1.5, 0.6):
        source, target = _blurred(moved, width), _blurred(fixed, width)
        down, across = np.gradient(target, axis=(1, 2))
        # The last two terms allow for contrast and brightness.
        terms = [across * x, across * y, across, down * x, down * y, down, target, 0 * target + 1]
        design = np.stack(terms, 1).reshape(len(maps), len(terms), -1)
        normal = (design @ design.transpose(0, 2, 1)).astype(float) + np.eye(len(terms))
        for _ in range(3):
            errors = np.nan_to_num(_warped(source, maps) - target).reshape(len(maps), -1, 1)
            steps = np.linalg.solve(normal, design @ errors)[:, :6].reshape(-1, 2, 3)
            maps = maps - maps[..., :2] @ steps
    return maps


def close_likeness(thumbnails: np.ndarray, pairs: Sequence[Pair]) -> np.ndarray:
    """Return the correlation of each pair's fine detail, once one is laid over the other."""
    first_places, second_places, zooms, mirrored = map(np.array, zip(*pairs, strict=True))
    moved, fixed = (thumbnails[own].astype("float32") for own in (first_places, second_places))
    maps = np.zeros((len(pairs), 2, 3))
    maps[:, 0, 0], maps[:, 1, 1] = np.where(mirrored, -zooms, zooms), zooms
    maps = _aligning(moved, fixed, maps)
    details = [_blurred(own, 0.5) - _blurred(own, 1.0) for own in (moved, fixed)]
    first = _warped(details[0], maps)[:, 1:-1, 1:-1]
    overlap = ~np.isnan(first)
    # Roots keep one strong edge, such as a frame's, from deciding.
    first, second = np.nan_to_num(first), details[1][:, 1:-1, 1:-1] * overlap
    first, second = (np.sign(own) * np.sqrt(abs(own)) for own in (first, second))
    lengths = np.sqrt(np.square(first).sum((1, 2)) * np.square(second).sum((1, 2)))
    return (first * second).sum((1, 2)) / lengths.clip(1e-6) * (overlap.mean((1, 2)) > 0.6)
