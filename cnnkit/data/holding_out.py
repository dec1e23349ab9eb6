"""Keeping the examples that measure a model apart from those that train it."""

from dataclasses import replace

import numpy as np

from cnnkit.data import near_duplicates
from cnnkit.data.split import Data, Origin, Split
from cnnkit.errors import CnnkitError
from cnnkit.inputs import identity

VALIDATION_FRACTION = 0.1
MOST_VALIDATION = 5000
_IN_TEST = "that are also in the test split"


def cut_in_order(
    whole: Split, fraction: float | None, keys: np.ndarray, order: np.ndarray
) -> tuple[Split, Split | None]:
    """Hold out the share of each class that comes first in `order`.

    Args:
        keys: One for each example. Those with one key stay together.
        order: Places among the distinct keys, when sorted. Any that it lacks are never held out.
    """
    if fraction is None:
        fraction = min(VALIDATION_FRACTION, MOST_VALIDATION / len(whole))
    _, first, group_of = np.unique(keys, return_index=True, return_inverse=True)
    labels, held = whole.task.strata(whole.targets)[first], np.zeros(len(first), bool)
    sizes, order = np.bincount(labels), order[np.argsort(labels[order], kind="stable")]
    for groups in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        size = sizes[labels[groups[0]]] if len(groups) else 0
        held[groups[: min(max(1, round(fraction * size)), size - 1)]] = fraction > 0
    chosen = held[group_of]
    validation = whole.subset(chosen, "validation") if chosen.any() else None
    return whole.subset(~chosen, "train"), validation


def cut_validation(
    whole: Split, fraction: float | None, seed: int, seen: np.ndarray | None = None
) -> tuple[Split, Split | None]:
    """Hold out the examples of each class whose content draws the lowest numbers, but none `seen`.

    An example draws the same number whatever else is there, so adding some moves almost none.
    Near-duplicates draw one together.
    """
    keys = whole.identities() if fraction == 0 else near_duplicates.keys_of(whole)
    distinct = np.unique(keys)
    draws = identity.of_rows(np.stack([distinct, np.full_like(distinct, seed)], 1)).numpy()
    order = np.argsort(draws)
    # Holding out most of a class would leave too little of it to learn from.
    is_large = near_duplicates.are_most_of_a_class(keys, whole.task.strata(whole.targets))
    order = order[~np.isin(distinct[order], keys[whole.among(seen) | is_large])]
    return cut_in_order(whole, fraction, keys, order)


def _rejoined(train: Split, validation: Split) -> Split:
    return replace(train, rows=np.union1d(train.rows, validation.rows))


def with_validation_put_back(data: Data) -> Split | None:
    """Return all the training examples, unless the source or the user wants some held out."""
    if data.validation is None:
        return data.train
    is_our_cut = data.validation.column is data.train.column
    if not (is_our_cut and data.origin and data.origin.fraction is None):
        return None
    return _rejoined(data.train, data.validation)


def _without(
    split: Split | None, identities: np.ndarray, reason: str, left_out: dict[str, list[str]]
) -> Split | None:
    if split is None or not (found := split.among(identities)).any():
        return split
    left_out[f"{split.examples.noun} {reason}"] = split.subset(found).names()
    return split.subset(~found) or None


def apart(origin: Origin) -> tuple[Split, Split | None, dict[str, list[str]]]:
    """Return training and validation splits that share nothing with a later one, and what left.

    A training split that lies wholly in the test split is kept. `for_training` refuses it.
    """
    train = replace(origin.splits.get("train") or origin.splits["all"], name="train")
    validation, test = origin.splits.get("validation"), origin.splits.get("test")
    left_out: dict[str, list[str]] = {}
    if test and not train.among(test.identities()).all():
        validation = _without(validation, test.identities(), f"for validation {_IN_TEST}", left_out)
        train = _without(train, test.identities(), f"for training {_IN_TEST}", left_out) or train
    if validation and train.among(validation.identities()).all():
        reason = "for validation that are also in the training split"
        validation = _without(validation, train.identities(), reason, left_out)
    if validation is None:
        return *cut_validation(train, origin.fraction, origin.seed), left_out
    reason = "for training that are also in the validation split"
    return _without(train, validation.identities(), reason, left_out) or train, validation, left_out


def for_training(data: Data, seen: np.ndarray | None) -> Data:
    """Return splits that are apart, and hold out nothing that the starting weights have `seen`."""
    train, validation, left_out = data.train, data.validation, dict(data.left_out)
    if data.test:
        rest = _without(train, data.test.identities(), f"for training {_IN_TEST}", left_out)
        if rest is None:
            raise CnnkitError(
                f"All of the training examples in {train.examples.origin} are also in the test "
                "split. Remove that split, or give it examples of its own."
            )
        train = rest
    if seen is None:
        return replace(data, train=train, left_out=left_out)
    if validation and validation.column is train.column and validation.among(seen).any():
        whole = _rejoined(train, validation)
        origin = data.origin or Origin({}, len(validation) / len(whole), 0)
        train, validation = cut_validation(whole, origin.fraction, origin.seed, seen)
    reason = "that the starting weights were trained on"
    validation = _without(validation, seen, f"for validation {reason}", left_out)
    test = _without(data.test, seen, f"for testing {reason}", left_out)
    return replace(data, train=train, validation=validation, test=test, left_out=left_out)
