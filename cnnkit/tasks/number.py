"""A number for each example."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Self

import keras
import numpy as np
from keras import ops

from cnnkit.errors import CnnkitError
from cnnkit.inputs.base import Tensors
from cnnkit.optional import tf
from cnnkit.recipe import Stage
from cnnkit.tasks.base import Answered, Refusals, RidgeTargets, Task, for_each_example, joined
from cnnkit.tasks.figures import Mistake, Result, Suspect

if TYPE_CHECKING:
    from cnnkit.data import Split

# A currency's sign, the digits, and a unit.
_CELL = re.compile(
    r"([$€£¥]?) ?([-+]?(?:\d[\d,.]*|\.\d+)(?:e[-+]?\d+)?) ?([^\d\s.,;|_-]{0,4})", re.I
)
_GAP_IN_THOUSANDS = re.compile(r"(?<=\d)[ '](?=\d{3}([ ']\d{3})*[.,]\d)")
_WITH_THOUSANDS = re.compile(r"[-+]?\d{1,3}(,\d{3})+(\.\d*)?")
# Whole numbers that are written as 1.0 are classes, unless more than this many differ.
_MOST_CLASSES = 20
_RANGES = 5


def _parts(cell: Any) -> tuple[str, str]:
    """Return a cell's digits, or nothing if it is no number, and its unit."""
    if not isinstance(cell, str):
        return ("" if isinstance(cell, tuple) else repr(cell)), ""
    plain = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    match = _CELL.fullmatch(_GAP_IN_THOUSANDS.sub("", plain))
    return (match[2], match[1] + match[3].lower()) if match else ("", "")


def _values(labels: Sequence[Any]) -> np.ndarray:
    """Return NaN for a cell that is no number, or has another unit than most."""
    digits, units = zip(*map(_parts, labels), strict=True)
    unit = Counter(u for d, u in zip(digits, units, strict=True) if d).most_common(1) or [("", 0)]
    with_commas = [cell for cell in digits if "," in cell]
    has_thousands = all(map(_WITH_THOUSANDS.fullmatch, with_commas))
    if (
        with_commas
        and has_thousands
        and not any("." in cell or cell.count(",") > 1 for cell in digits)
    ):
        raise CnnkitError(
            f"The label {with_commas[0]!r} may have a decimal comma or a thousands separator. "
            "Write the numbers without commas."
        )

    def value(cell: str, own_unit: str) -> float:
        if "," in cell:
            cell = (
                cell.replace(",", "") if has_thousands else cell.replace(".", "").replace(",", ".")
            )
        try:
            return float(cell) if own_unit in ("", unit[0][0]) else math.nan
        except ValueError:
            return math.nan

    return np.array([*map(value, digits, units, strict=True)], "float32")


def _commas_are_in_numbers(cells: Sequence[str]) -> bool:
    """Tell "12,5" the number from "12,5" the two labels, by what the other cells are like."""
    with_commas = [cell for cell in cells if "," in cell]
    has_lists = any(c.count(",") > 1 and not _WITH_THOUSANDS.fullmatch(c) for c in with_commas)
    if has_lists or not with_commas:
        return False
    if len({piece for cell in cells for piece in cell.split(",")}) <= _MOST_CLASSES:
        raise CnnkitError(
            f"The label {with_commas[0]!r} may be one number or a list of labels. Give "
            "`--task number` or `--task labels`."
        )
    return True


@keras.saving.register_keras_serializable("cnnkit")
class StandardisedError(keras.losses.Loss):
    """The squared error of `centre` + `factor` x the outputs, in units of `spread`."""

    def __init__(self, centre: float, factor: float, spread: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.centre, self.factor, self.spread = centre, factor, spread

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return ops.mean(ops.square((y_pred * self.factor + self.centre - y_true) / self.spread), -1)

    def get_config(self) -> dict[str, Any]:
        own = {"centre": self.centre, "factor": self.factor, "spread": self.spread}
        return {**super().get_config(), **own}


@dataclass(frozen=True, eq=False)
class NumberEvaluation(Result):
    """For each example: its number, and the model's."""

    headline = ("mean_absolute_error", "r2")

    truth: np.ndarray
    predicted: np.ndarray
    split: str
    examples: int

    @property
    def mean_absolute_error(self) -> float:
        return float(abs(self.predicted - self.truth).mean())

    @property
    def r2(self) -> float | None:
        """The share of the variance that the model explains. None if there is none to explain."""
        variance = self.truth.var()
        return (
            float(1 - ((self.predicted - self.truth) ** 2).mean() / variance) if variance else None
        )

    @property
    def quality(self) -> float:
        return self.r2 or 0.0

    def rows(self) -> Iterator[dict[str, Any]]:
        for truth, value in zip(self.truth, self.predicted, strict=True):
            yield {"truth": truth, "value": value, "difference": value - truth}

    def worst(self, count: int) -> list[Mistake]:
        places = np.argsort(-abs(self.predicted - self.truth), kind="stable")[:count]
        return [Mistake(i, f"{self.truth[i]:.4g}", f"{self.predicted[i]:.4g}") for i in places]


@dataclass(frozen=True)
class Number(Task):
    """The layers work in deviations from the mean, and the model gives the data's own units.

    Attributes:
        names: Has one entry, which says what the number is.
        centre: The mean of the training targets.
        spread: Their deviation, or None until the task has been fitted to them.

    >>> cnnkit.models.lenet1(cnnkit.tasks.Number()).output_shape
    (None, 1)
    """

    kind, description = "number", "a number for each example"
    watched, higher_is_better = "mean_absolute_error", False
    losses: ClassVar = {"squared_error": ()}
    # The number may well be a size, a place, an angle or a colour.
    unsafe_augmentations = ("warp", "affine", "elastic", "flip", "pca_color")
    keras_metrics, suits_ridge = ("mean_absolute_error",), True
    answers_key = "value"
    served_key, table_keys = "value", ("value",)

    names: tuple[str, ...] = ("number",)
    centre: float = 0.0
    spread: float | None = None

    @classmethod
    def suits(cls, labels: Sequence[Any], identities: np.ndarray) -> bool:
        filled = [label for label in labels if label != ""]
        written = [digits for digits, _ in map(_parts, filled) if digits]
        if 2 * len(written) <= len(filled):
            return False
        if not any("." in digits for digits in written) and not _commas_are_in_numbers(written):
            return False
        values = _values(filled)
        numbers = values[np.isfinite(values)]
        is_measured = (numbers % 1 != 0).any() or len(np.unique(numbers)) > _MOST_CLASSES
        return 2 * len(numbers) > len(values) and bool(is_measured)

    def called(self, heading: str) -> Self:
        return replace(self, names=(heading,)) if heading else self

    def column(self, labels: Any, identities: np.ndarray) -> tuple[Any, Refusals]:
        values = _values(labels)
        return values, {
            row: f"its label {labels[row]!r} is not a number" if labels[row] else "it has no label"
            for row in np.flatnonzero(~np.isfinite(values)).tolist()
        }

    def in_words(self, target: np.ndarray) -> str:
        return f"{float(target):g}"

    def counts(self, targets: np.ndarray, among: np.ndarray) -> dict[str, int]:
        edges = np.linspace(float(among.min()), float(among.max()), _RANGES + 1)
        counts = np.bincount(np.searchsorted(edges[1:-1], targets, "right"), minlength=_RANGES)
        totals: Counter[str] = Counter()
        for (low, high), count in zip(pairwise(edges), counts.tolist(), strict=True):
            totals[f"{low:.6g} to {high:.6g}"] += count
        return dict(totals)

    def for_trained_head(self) -> Self:
        return replace(self, centre=0.0, spread=1.0)

    def finished(self, outputs: Any) -> Any:
        return ops.cast(outputs, "float32") * (self.spread or 1.0) + self.centre

    def inherited(self, trained: Task) -> Task | None:
        """A number of another name, or on another scale, needs a head of its own."""
        is_same = isinstance(trained, Number) and trained.names == self.names
        if isinstance(trained, Number) and self.spread and trained.spread:
            shift, ratio = abs(trained.centre - self.centre), trained.spread / self.spread
            is_same = is_same and shift < self.spread and 0.5 < ratio < 2
        return trained if is_same else None

    def adapted(self, split: Split) -> Self:
        self.require_like(split)
        if self.spread is not None:
            return self
        values = split.targets.astype(float)
        return replace(self, centre=float(values.mean()), spread=float(values.std()) or 1.0)

    def targets(self, split: Split) -> np.ndarray:
        self.require_like(split)
        return split.targets[:, None]

    def loss(self, from_scores: bool, stage: Stage | None = None) -> Any:
        spread = self.spread or 1.0
        return StandardisedError(*((self.centre, spread) if from_scores else (0.0, 1.0)), spread)

    def metric(self, from_scores: bool) -> keras.metrics.Metric:
        def error(truth: Any, outputs: Any) -> Any:
            return ops.abs((self.finished(outputs) if from_scores else outputs) - truth)[:, 0]

        return keras.metrics.MeanMetricWrapper(error, self.watched)

    def ridge_targets(self, targets: np.ndarray, balance: float) -> RidgeTargets:
        return (targets - self.centre) / (self.spread or 1.0), np.ones(len(targets))

    def measure(self, answered: Answered, split: str) -> NumberEvaluation:
        truth, predicted = (rows[:, 0].astype(float) for rows in joined(answered))
        return NumberEvaluation(truth, predicted, split, len(truth))

    def suspects(self, targets: np.ndarray, answers: np.ndarray) -> Iterator[Suspect]:
        errors = abs(answers - targets)[:, 0]
        # For normal errors, this is three deviations.
        limit = 4.5 * float(np.median(errors))
        for place in np.flatnonzero(errors > limit).tolist():
            given, suggested = (float(f"{own[place, 0]:.6g}") for own in (targets, answers))
            yield Suspect(place, given, suggested, float(errors[place] / (errors[place] + limit)))

    def served(self, answers: tf.Tensor) -> Tensors:
        return {"value": answers[:, 0], "name": for_each_example(self.names, answers)[:, 0]}
