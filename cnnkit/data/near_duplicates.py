"""Pictures that are copies of one another but for size, compression, light, a crop or a mirror."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from cnnkit.data import likeness
from cnnkit.data.split import Split
from cnnkit.inputs import ImageInput

_THUMBNAIL = ImageInput((likeness.SIDE, likeness.SIDE, 1), (likeness.SIDE,) * 2, "stretch")
_LEAST_LIKENESS = 0.8
_PAIRS_AT_ONCE = 256
# A group that is larger than this, and than a fifth of all, is just how the data looks.
_LARGEST_GROUP = 30


def _joined(thumbnails: np.ndarray) -> np.ndarray:
    """Return for each picture the first of those that it is linked to by likeness."""
    parents = list(range(len(thumbnails)))

    def root(place: int) -> int:
        while parents[place] != place:
            parents[place] = parents[parents[place]]
            place = parents[place]
        return place

    apart = (p for p in likeness.likely_pairs(thumbnails) if root(p.first) != root(p.second))
    # Where all pictures are roughly alike, as faces are, only the likeliest pairs are checked.
    waiting = islice(apart, 2 * len(thumbnails) + 100)
    while pairs := list(islice(waiting, _PAIRS_AT_ONCE)):
        for pair, alike in zip(pairs, likeness.close_likeness(thumbnails, pairs), strict=True):
            if alike > _LEAST_LIKENESS:
                first, second = sorted((root(pair.first), root(pair.second)))
                parents[second] = first
    return np.array([*map(root, range(len(parents)))])


def _are_comparable(split: Split) -> bool:
    """In pictures smaller than a thumbnail, such as digits, different things look alike."""
    return split.examples.are_pictures and split.examples.longer_side(split.rows) >= likeness.SIDE


def keys_of(*splits: Split) -> np.ndarray:
    """Return a number for each example of these splits, which copies and near copies share."""
    identities = np.concatenate([split.identities() for split in splits])
    if not _are_comparable(splits[0]):
        return identities
    distinct, first, places = np.unique(identities, return_index=True, return_inverse=True)
    batches = (batch[..., 0] for split in splits for batch in split.prepared(_THUMBNAIL))
    roots = _joined(np.concatenate([*batches])[first])
    is_copy = np.bincount(roots)[roots] <= max(_LARGEST_GROUP, len(roots) / 5)
    return np.where(is_copy, distinct[roots], distinct)[places]


def keys_for_folds(splits: Sequence[Split], keys: np.ndarray) -> np.ndarray:
    """Undo each group that is most of its class, which cross-validation needs some of."""
    targets = np.concatenate([split.targets for split in splits])
    if (classes := splits[0].task.class_numbers(targets)) is None:
        return keys
    identities = np.concatenate([split.identities() for split in splits])
    return np.where(are_most_of_a_class(keys, classes), identities, keys)


def are_most_of_a_class(keys: np.ndarray, classes: np.ndarray) -> np.ndarray:
    pairs = np.stack([keys, classes], 1)
    _, places, sizes = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    return 2 * sizes[places] > np.bincount(classes)[classes]
