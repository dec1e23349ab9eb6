"""Fitting how a classifier tells an input that is unlike its training data."""

from collections.abc import Mapping
from statistics import NormalDist

import numpy as np

from cnnkit.data import Split
from cnnkit.models import inference, observing
from cnnkit.models.model import Model, spec_of
from cnnkit.models.novelty import Clusters, Novelty, log_distance, thinned
from cnnkit.training.ridge import spread_of

PASSING = 0.97
_MOST_EXAMPLES, _FEWEST_HELD_OUT = 3000, 10
_DIRECTIONS, _FOLDS = 128, 10

# Each watched layer's rows. An RBF layer's are distances already.
Layers = Mapping[str, np.ndarray]


def _main_directions(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest variances and their directions, by a randomised SVD."""
    draws = np.random.default_rng(0).standard_normal((rows.shape[1], _DIRECTIONS + 16), "float32")
    span = np.linalg.qr(rows.T @ (rows @ draws))[0]
    variances, turns = np.linalg.eigh((rows @ span).T @ (rows @ span) / len(rows))
    return variances[-_DIRECTIONS:].clip(0), span @ turns[:, -_DIRECTIONS:]


def clusters_of(values: np.ndarray, classes: np.ndarray) -> Clusters:
    values = thinned(values)
    mean, scale = values.mean(0), 1 / spread_of(values)
    points, (present, places) = (values - mean) * scale, np.unique(classes, return_inverse=True)
    centres = np.stack([points[classes == own].mean(0) for own in present])
    scatter = points - centres[places]
    variances, directions = _main_directions(scatter)
    # The mean variance is added in every direction, since the small ones are poorly known.
    discounts = np.sqrt(variances / (variances + np.square(scatter).mean() + 1e-9))
    return Clusters(
        mean, scale, centres.astype("float16"), (directions * discounts).astype("float16")
    )


def _by_folds(values: np.ndarray, classes: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return each example's log distance from clusters that were fitted without it."""
    folds, found = np.unique(keys, return_inverse=True)[1] % _FOLDS, np.zeros(len(values))
    for fold in np.unique(folds):
        own, others = folds == fold, (folds != fold) | (folds.max() == 0)
        found[own] = log_distance(clusters_of(values[others], classes[others]), values[own])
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
    clusters, columns = {}, []
    for name, values in training.items():
        clusters[name] = own = None if name == distances else clusters_of(values, classes)
        found = np.asarray(log_distance(own, held_out[name])) if held_out else np.zeros(0)
        if len(found) < _FEWEST_HELD_OUT:
            more = _by_folds(values, classes, keys) if own else log_distance(None, values)
            found = np.append(found, more)
        columns.append(found)
    weights = 1 / np.ptp(np.quantile(columns, (0.5, 0.9), axis=1), axis=0).clip(1e-2)
    return Novelty(clusters, tuple(weights.tolist()), _threshold(weights @ columns, passing))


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
    others = watched(model, held_out.sample(_MOST_EXAMPLES)) if held_out else None
    distances = next((layer.name for layer in observing.watched_layers(model)), None)
    layers = watched(model, train)
    return _fitted(layers, train.targets, train.identities(), others, distances, passing)
