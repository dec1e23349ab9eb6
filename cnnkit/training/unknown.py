"""Fitting how a classifier tells an input that is unlike its training data."""

from collections.abc import Mapping
from statistics import NormalDist

import numpy as np
from keras import ops

from cnnkit.data import Split
from cnnkit.models import inference, observing
from cnnkit.models.model import Model, spec_of
from cnnkit.models.novelty import Novelty, directions, log_distance

PASSING = 0.97
_MOST_EXAMPLES, _FEWEST_HELD_OUT, _MOST_HELD_OUT = 3000, 10, 6000
_SMALLEST_GROUP, _MOST_PROTOTYPES, _FOLDS = 6, 320, 10

# Each watched layer's rows. An RBF layer's are distances already.
type Layers = Mapping[str, np.ndarray]


def prototypes_of(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Divide each class into small groups by k-means, and return their mean directions."""
    points, found = ops.convert_to_numpy(directions(values)), []
    group_size = max(_SMALLEST_GROUP, -(-len(points) // _MOST_PROTOTYPES))
    for own in np.unique(classes):
        members = points[classes == own]
        centres = members[::group_size]
        for _ in range(4):
            nearest = (members @ centres.T).argmax(1)
            centres = (nearest == np.unique(nearest)[:, None]).astype("float32") @ members
            centres /= np.linalg.norm(centres, axis=1, keepdims=True).clip(1e-10)
        found.append(centres)
    return np.concatenate(found).astype("float16")


def _log_distance(prototypes: np.ndarray | None, values: np.ndarray) -> np.ndarray:
    return ops.convert_to_numpy(log_distance(prototypes, values))


def _by_folds(values: np.ndarray, classes: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return each example's log distance from prototypes that were fitted without it."""
    folds, found = np.unique(keys, return_inverse=True)[1] % _FOLDS, np.zeros(len(values))
    for fold in np.unique(folds):
        own, others = folds == fold, (folds != fold) | (folds.max() == 0)
        found[own] = _log_distance(prototypes_of(values[others], classes[others]), values[own])
    return found


def _threshold(novelties: np.ndarray, passing: float) -> float:
    """Few examples say little of the rare large values, so a normal distribution helps there."""
    count = len(novelties)
    seen = np.quantile(novelties, min(passing * (count + 1) / count, 1))
    expected = novelties.mean() + NormalDist().inv_cdf(passing) * novelties.std() * (1 + 4 / count)
    return float(seen if count >= 100 else max(seen, expected)) + 1e-3


def _some(classes: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return the places of enough examples, with all those of the rare classes."""
    order = np.lexsort((keys, classes))
    ranks = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    most = max(_MOST_EXAMPLES, 5 * len(np.unique(classes)))
    return np.sort(order[np.argsort(ranks, kind="stable")[:most]])


def _fitted(
    training: Layers,
    classes: np.ndarray,
    keys: np.ndarray,
    held_out: Layers | None,
    distances: str | None = None,
    passing: float = PASSING,
) -> Novelty:
    """With too few held-out examples, the training examples stand in for them, fold by fold."""
    prototypes, columns = {}, []
    for name, values in training.items():
        prototypes[name] = own = None if name == distances else prototypes_of(values, classes)
        found = _log_distance(own, held_out[name]) if held_out else np.zeros(0)
        if len(found) < _FEWEST_HELD_OUT:
            more = _log_distance(None, values) if own is None else _by_folds(values, classes, keys)
            found = np.append(found, more)
        columns.append(found)
    weights = 1 / np.ptp(np.quantile(columns, (0.5, 0.9), axis=1), axis=0).clip(1e-2)
    return Novelty(prototypes, tuple(weights.tolist()), _threshold(weights @ columns, passing))


def of_features(
    features: np.ndarray, classes: np.ndarray, keys: np.ndarray, held_out: np.ndarray | None = None
) -> Novelty:
    """Fit to features that did not learn from these examples."""
    some = _some(classes, keys)
    others = None if held_out is None else {observing.FEATURES: held_out}
    return _fitted({observing.FEATURES: features[some]}, classes[some], keys[some], others)


def watched(model: Model, split: Split) -> Layers:
    observe, layers = inference.observing(model), observing.watched_layers(model)
    batches = [observe(batch).layers for batch in spec_of(model).input.batches(split)]
    names = [layer.name for layer in layers] or [observing.FEATURES]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in names}


def of_model(
    model: Model, train: Split, held_out: Split | None, passing: float = PASSING
) -> Novelty:
    """Fit to a model's training examples, so that `passing` of the held-out ones are known."""
    train = train.subset(_some(train.targets, train.identities()))
    others = watched(model, held_out.sample(_MOST_HELD_OUT)) if held_out else None
    distances = next((layer.name for layer in observing.watched_layers(model)), None)
    layers = watched(model, train)
    return _fitted(layers, train.targets, train.identities(), others, distances, passing)
