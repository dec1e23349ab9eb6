"""Any number of labels for each example."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import keras
import numpy as np
from keras import ops

from cnnkit.inputs.base import Tensors
from cnnkit.optional import tf
from cnnkit.recipe import Stage
from cnnkit.tasks import figures
from cnnkit.tasks.base import RIDGE_MARGIN, Answered, Refusals, RidgeTargets, Validate, joined
from cnnkit.tasks.figures import Mistake, Result, Suspect
from cnnkit.tasks.named_classes import (
    READING_TEMPERATURE,
    NamedClasses,
    in_natural_order,
    places_among,
)
from cnnkit.tasks.spellings import commonest_spellings

if TYPE_CHECKING:
    from cnnkit.data import Split

# In classes, a few examples are listed twice by mistake. More than this share is meant.
_MOST_CONFLICTS = 0.1
# With fewer validation examples than this, a label shares its threshold with the others.
_FEWEST_FOR_A_THRESHOLD = 20
_THRESHOLDS = np.arange(1, 40) / 40


def _pieces(cell: Any, separators: str) -> list[str]:
    """Split a cell. It may be written as a list is in Python or JSON."""
    if not isinstance(cell, str):
        return list(cell) if isinstance(cell, tuple) else [f"{cell:g}"]
    if listed := re.fullmatch(r"[\[{(](.*)[\]})]", cell):
        return [name for piece in listed[1].split(",") if (name := piece.strip(" '\""))]
    pieces = re.split(f"[{separators}]", cell) if separators else [cell]
    return [name for piece in pieces if (name := piece.strip())]


def _separators(cells: Sequence[Any], doubtful: str) -> str:
    """Return what stands between the labels in a cell.

    A name may itself hold one of the `doubtful` characters. They separate only if the pieces also
    stand alone, or come back in so many mixtures that there are fewer pieces than cells.
    """
    distinct = {cell for cell in cells if isinstance(cell, str) and cell}
    for separator in (";", *doubtful):
        mixed = [pieces for cell in distinct if len(pieces := _pieces(cell, separator)) > 1]
        names = {name for cell in distinct for name in _pieces(cell, separator)}
        alone = sum(all(name in distinct for name in pieces) for pieces in mixed)
        if mixed and (separator == ";" or len(names) < len(distinct) or 2 * alone > len(mixed)):
            return separator
    return ""


def _names_in(cell: Any, known: Container[str]) -> list[str]:
    """Split a cell by the first separator that gives only known names."""
    ways = [_pieces(cell, separators) for separators in ("", ";", "|", ",", " ", ";|,")]
    return next(
        (names for names in ways if all(n.casefold().rstrip(".") in known for n in names)), ways[-1]
    )


def average_precision(truth: np.ndarray, scores: np.ndarray) -> float | None:
    """Return the mean precision at each true example's score."""
    if not truth.any():
        return None
    ordered, true = np.sort(scores), np.sort(scores[truth])
    found = len(true) - np.searchsorted(true, true)
    return float((found / (len(ordered) - np.searchsorted(ordered, true))).mean())


def best_thresholds(truth: np.ndarray, probabilities: np.ndarray) -> tuple[float, ...]:
    """Return the thresholds with the best F1. Among equals, the nearest to a half wins."""
    counts = [
        (((chosen := probabilities >= threshold) & truth).sum(0), chosen.sum(0))
        for threshold in _THRESHOLDS
    ]
    right, given = np.array(counts).transpose(1, 0, 2)
    # One more right answer and one more wrong one keep a label with few examples from deciding.
    f1 = (2 * right + 1) / (truth.sum(0) + given + 2) - 1e-6 * abs(_THRESHOLDS - 0.5)[:, None]
    shared = f1.sum(1).argmax()
    best = np.where(truth.sum(0) >= _FEWEST_FOR_A_THRESHOLD, f1.argmax(0), shared)
    return tuple(_THRESHOLDS[best].tolist())


@dataclass(frozen=True, eq=False)
class LabelsEvaluation(Result):
    """For each example and label: whether it is true, its probability, and whether it is chosen."""

    headline = ("f1", "mean_average_precision")
    details = ("precision", "recall")

    class_names: Sequence[str]
    truth: np.ndarray
    probabilities: np.ndarray
    chosen: np.ndarray
    split: str
    examples: int

    @property
    def f1(self) -> float | None:
        """The mean over the labels that are there or were chosen."""
        return figures.mean_of(self.per_class(), "f1")

    @property
    def mean_average_precision(self) -> float | None:
        return figures.mean_of(self.per_class(), "average_precision")

    @property
    def precision(self) -> float | None:
        return figures.mean_of(self.per_class(), "precision")

    @property
    def recall(self) -> float | None:
        return figures.mean_of(self.per_class(), "recall")

    @property
    def quality(self) -> float:
        return self.f1 or 0.0

    def _named(self, flags: np.ndarray) -> list[str]:
        return [self.class_names[i] for i in np.flatnonzero(flags).tolist()]

    def rows(self) -> Iterator[dict[str, Any]]:
        for truth, chosen in zip(
            map(self._named, self.truth), map(self._named, self.chosen), strict=True
        ):
            yield {"truth": truth, "labels": chosen, "right": truth == chosen}

    def per_class(self) -> dict[str, dict[str, Any]]:
        columns = (self.truth.T, self.probabilities.T, self.chosen.T)
        return {
            name: {
                "examples": int(true.sum()),
                **figures.precision_recall_f1(*np.sum([true & chosen, true, chosen], 1).tolist()),
                "average_precision": average_precision(true, scores),
            }
            for name, true, scores, chosen in zip(self.class_names, *columns, strict=True)
        }

    def worst(self, count: int) -> list[Mistake]:
        def named(flags: np.ndarray) -> str:
            return "; ".join(self._named(flags)) or "nothing"

        gaps = (abs(self.probabilities - self.truth) * (self.chosen != self.truth)).sum(1)
        places = np.argsort(-gaps, kind="stable")[:count]
        return [Mistake(i, named(self.truth[i]), named(self.chosen[i])) for i in places if gaps[i]]


@dataclass(frozen=True)
class Labels(NamedClasses):
    """An independent probability for each name.

    Attributes:
        thresholds: The probability from which each label is given. With none, it is a half.

    >>> cnnkit.models.lenet1(cnnkit.tasks.Labels.of(["odd", "round", "large"])).output_shape
    (None, 3)
    """

    kind, description = "labels", "any number of labels for each example"
    activation, fewest = "sigmoid", 1
    watched, suits_ridge = "average_precision", True
    losses: ClassVar = {"cross_entropy": ("smoothing",)}
    served_key, table_keys = "labels", ("labels",)

    thresholds: tuple[float, ...] = ()

    @classmethod
    def suits(cls, labels: Sequence[Any], identities: np.ndarray) -> bool:
        distinct = set(labels)
        if any(isinstance(cell, tuple) and len(cell) != 1 for cell in distinct):
            return True
        if _separators([*distinct], "|,") or any(len(_pieces(c, "")) > 1 for c in distinct):
            return True
        by_example = defaultdict(set)
        for identity, label in zip(identities.tolist(), labels, strict=False):
            by_example[identity].add(label)
        conflicts = sum(len(own) > 1 for own in by_example.values())
        return conflicts > max(_MOST_CONFLICTS * len(by_example), 2)

    @classmethod
    def for_labels(cls, labels: Sequence[Any], names: Sequence[str] | None) -> Self:
        separators = _separators(labels, "|, ")
        found = [name for cell in labels for name in _pieces(cell, separators)]
        return cls(tuple(names or in_natural_order(commonest_spellings(found).values())))

    def _places(self, labels: Any) -> dict[Any, dict[str, int]]:
        known = {name.casefold().rstrip(".") for name in self.names}
        places = {}
        for cell in set(labels):
            places[cell] = places_among(self.names, _names_in(cell, known))
        return places

    def respellings(self, labels: Any) -> dict[str, str]:
        found = {n: place for own in self._places(labels).values() for n, place in own.items()}
        return {n: self.names[i] for n, i in found.items() if i >= 0 and n != self.names[i]}

    def column(self, labels: Any, identities: np.ndarray) -> tuple[Any, Refusals]:
        """An example that is listed several times gets all of its labels, in its first row."""
        flags, places = np.zeros((len(labels), self.units), bool), self._places(labels)
        first: dict[int, int] = {}
        refusals: Refusals = {}
        for row, (cell, identity) in enumerate(zip(labels, identities.tolist(), strict=True)):
            if unknown := [name for name, place in places[cell].items() if place < 0]:
                refusals[row] = f"label {unknown[0]!r} has no training examples"
                continue
            flags[first.setdefault(identity, row), [*places[cell].values()]] = True
            if first[identity] != row:
                refusals[row] = None
        return flags, refusals

    def knows(self, labels: Any) -> bool:
        return all(-1 not in places.values() for places in self._places(labels).values())

    def shortfall(self) -> str | None:
        return None if self.names else "has no example with a label."

    def strata(self, targets: np.ndarray) -> np.ndarray:
        """An example goes with its rarest label, so that each label is in both splits."""
        rarity = np.where(targets, targets.sum(0), len(targets) + 1)
        return np.where(targets.any(1), rarity.argmin(1), self.units)

    def _scores_of(self, probabilities: Any) -> Any:
        return super()._scores_of(probabilities) - super()._scores_of(1 - probabilities)

    def targets(self, split: Split) -> np.ndarray:
        self.require_like(split)
        present, ours = (
            np.flatnonzero(split.targets.any(0)),
            np.zeros((len(split), self.units), "f"),
        )
        ours[:, self.numbering(split, present)[present]] = split.targets[:, present]
        return ours

    def loss(self, from_scores: bool, stage: Stage | None = None) -> Any:
        # Keras moves each target towards a half. With many labels, that would drown the rare ones.
        smoothing = stage.smoothing / self.units if stage else 0.0
        return keras.losses.BinaryCrossentropy(from_scores, smoothing)

    def metric(self, from_scores: bool) -> keras.metrics.Metric:
        shape = {"multi_label": True, "num_labels": self.units, "from_logits": from_scores}
        return keras.metrics.AUC(50, "PR", name=self.watched, **shape)

    def ridge_targets(self, targets: np.ndarray, balance: float) -> RidgeTargets:
        """Each label's threshold makes up for its rarity."""
        return RIDGE_MARGIN * (targets - 0.5), np.ones(len(targets))

    def calibrated(self, validate: Validate) -> Self:
        reading = replace(self, temperature=READING_TEMPERATURE)
        truth, read = joined(validate(reading, self.most_calibrated // 4))
        both = np.stack([1 - read.ravel(), read.ravel()], 1)
        tempered = self.with_best_temperature(truth.ravel().astype(int), both)
        scores = self._scores_of(read) * READING_TEMPERATURE
        probabilities = ops.convert_to_numpy(tempered._tempered(scores))
        return replace(tempered, thresholds=best_thresholds(truth > 0, probabilities))

    def uncalibrated(self) -> Self:
        return replace(self, temperature=1.0, thresholds=())

    def check_crops(self, ten_crop: bool) -> None:
        pass

    def _chosen(self, probabilities: Any) -> Any:
        return probabilities >= np.array(self.thresholds or 0.5, "float32")

    def measure(self, answered: Answered, split: str) -> LabelsEvaluation:
        truth, probabilities = joined(answered)
        chosen = self._chosen(probabilities)
        return LabelsEvaluation(self.names, truth > 0, probabilities, chosen, split, len(truth))

    def suspects(self, targets: np.ndarray, answers: np.ndarray) -> Iterator[Suspect]:
        names, truth, chosen = np.array(self.names), targets > 0, self._chosen(answers)
        gaps = (abs(answers - truth) * (chosen != truth)).max(1)
        for place in np.flatnonzero(gaps > 0.5).tolist():
            given, suggested = (names[flags[place]].tolist() for flags in (truth, chosen))
            yield Suspect(place, given, suggested, float(gaps[place]))

    def served(self, answers: tf.Tensor) -> Tensors:
        """A tensor's rows have one length, so a label that is not chosen is an empty string."""
        places = tf.cast(self._chosen(answers), tf.int32) * tf.range(1, self.units + 1)
        labels = tf.gather(tf.constant(["", *self.names]), places)
        return {"labels": labels, "probabilities": answers}

    @classmethod
    def brief(cls, served: Mapping[str, Any]) -> dict[str, Any]:
        return {"labels": [label for label in served["labels"] if label]}
