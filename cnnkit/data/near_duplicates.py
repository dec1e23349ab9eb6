"""Pictures that are copies of one another but for size, compression, light, a crop or a mirror.

Each picture is described by the slowest waves in a grey thumbnail of it.
"""

import numpy as np

from cnnkit.data.split import Split
from cnnkit.inputs import ImageInput
from cnnkit.statistics import spread_rows

_SIDE, _WAVES = 32, 10
_THUMBNAIL = ImageInput((_SIDE, _SIDE, 1), (_SIDE, _SIDE), "stretch")
_ZOOMS = (1.0, 0.93, 0.86, 0.8)
_LEAST_CORRELATION = 0.9
# More alike than this, and than a fifth of all, are how the data looks. They are no copies.
_LARGEST_GROUP = 30
_PAIRS_AT_ONCE = 1 << 23


def _waves(zoom: float) -> np.ndarray:
    """Return cosines across the middle of a thumbnail, as rows."""
    places = ((np.arange(_SIDE) + 0.5) / _SIDE - 0.5) / zoom + 0.5
    inside = (0.5 + np.minimum(places, 1 - places) * _SIDE * zoom).clip(0, 1)
    waves = np.cos(np.pi * np.arange(_WAVES)[:, None] * places) * inside
    # Without its mean, a wave does not answer to brightness.
    waves[1:] -= waves[1:].sum(1, keepdims=True) / inside.sum() * inside
    return (waves / zoom).astype("float32")


def _described(thumbnails: np.ndarray, zoom: float) -> np.ndarray:
    waves = _waves(zoom)
    # Slow waves are the strongest in any photo, and would hide the detail.
    emphasis = np.hypot(*np.indices((_WAVES, _WAVES), "float32"))
    return (waves @ thumbnails @ waves.T * emphasis).reshape(len(thumbnails), -1)


def _unit(rows: np.ndarray) -> np.ndarray:
    """A blank picture gets a short row, and so is like no other."""
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(500)


def _roots(parents: np.ndarray, rows: np.ndarray) -> np.ndarray:
    while (parents[rows] != rows).any():
        rows = parents[rows]
    return rows


def _joined(thumbnails: np.ndarray) -> np.ndarray:
    """Return for each picture the first of those that it is linked to by likeness."""
    whole, parents = _unit(_described(thumbnails, 1)), np.arange(len(thumbnails))
    views = [_unit(_described(thumbnails, zoom)) for zoom in _ZOOMS]
    views.append(_unit(_described(thumbnails[:, :, ::-1], 1)))
    step = max(_PAIRS_AT_ONCE // len(whole), 1)
    for view in views:
        for start in range(0, len(whole), step):
            alike = view[start : start + step] @ whole.T > _LEAST_CORRELATION
            np.fill_diagonal(alike[:, start:], False)
            for row in np.flatnonzero(alike.any(1)):
                rows = np.append(np.flatnonzero(alike[row]), start + row)
                roots = _roots(parents, rows)
                parents[roots] = parents[rows] = roots.min()
    return _roots(parents, np.arange(len(whole)))


def _are_comparable(split: Split) -> bool:
    """In pictures smaller than a thumbnail, such as digits, different things look alike."""
    if not split.examples.are_pictures:
        return False
    sizes = split.examples.sizes(split.rows[spread_rows(len(split), 50)])
    return bool(sizes) and np.median(np.max(sizes, 1)) >= _SIDE


def keys_of(*splits: Split) -> np.ndarray:
    """Return a number for each example of these splits, which copies and near copies share."""
    identities = np.concatenate([split.identities() for split in splits])
    if not _are_comparable(splits[0]):
        return identities
    distinct, first, places = np.unique(identities, return_index=True, return_inverse=True)
    batches = (batch[..., 0] for split in splits for batch in split.prepared(_THUMBNAIL))
    roots = _joined(np.concatenate([*batches])[first].astype("float32"))
    is_copy = np.bincount(roots)[roots] <= max(_LARGEST_GROUP, len(roots) / 5)
    return np.where(is_copy, distinct[roots], distinct)[places]
