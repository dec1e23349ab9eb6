"""One class for each example."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import keras
import numpy as np

from cnnkit import losses, statistics
from cnnkit.errors import CnnkitError
from cnnkit.inputs.base import Tensors
from cnnkit.layers import Scaling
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
    rarities,
)
from cnnkit.tasks.spellings import whole_number

if TYPE_CHECKING:
    from cnnkit.data import Split

TOP = 5


class Accuracy(keras.metrics.MeanMetricWrapper):
    """Counts each example once, whatever its weight in the loss.

    The repeats that fill up the replicas' last shares weigh nothing, and are not counted.
    """

    def __init__(self, is_right: Any = keras.metrics.sparse_categorical_accuracy) -> None:
        super().__init__(is_right, "accuracy")

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        counted = None if sample_weight is None else keras.ops.sign(sample_weight)
        return super().update_state(y_true, y_pred, counted)


@dataclass(frozen=True, eq=False)
class Evaluation(Result):
    """For each example: its class, the model's choice, that choice's probability, and how many
    classes the model put before the right one.
    """

    headline = ("accuracy", "interval")
    details = ("balanced_accuracy", "precision", "recall", "f1", "top5_accuracy", "errors")

    class_names: Sequence[str]
    labels: np.ndarray
    predicted: np.ndarray
    scores: np.ndarray
    ranks: np.ndarray
    split: str = "all"

    @property
    def examples(self) -> int:  # type: ignore[override]
        return len(self.labels)

    @property
    def errors(self) -> int:
        return int((self.labels != self.predicted).sum())

    @property
    def accuracy(self) -> float:
        return (self.examples - self.errors) / self.examples

    @property
    def interval(self) -> tuple[float, float]:
        return statistics.interval(self.accuracy, self.examples)

    @property
    def balanced_accuracy(self) -> float | None:
        return figures.mean_of(self.per_class(), "recall")

    recall = balanced_accuracy

    @property
    def precision(self) -> float | None:
        return figures.mean_of(self.per_class(), "precision")

    @property
    def f1(self) -> float | None:
        return figures.mean_of(self.per_class(), "f1")

    @property
    def quality(self) -> float:
        return self.accuracy

    def rows(self) -> Iterator[dict[str, Any]]:
        for truth, chosen, score in zip(self.labels, self.predicted, self.scores, strict=True):
            answer = {"label": self.class_names[chosen], "score": score}
            yield {"truth": self.class_names[truth], **answer, "right": truth == chosen}

    @property
    def top5_accuracy(self) -> float:
        return float((self.ranks < TOP).mean())

    def confusion(self) -> np.ndarray:
        """Return counts with a row for each true class and a column for each predicted one."""
        count = len(self.class_names)
        cells = np.bincount(self.labels * count + self.predicted, minlength=count**2)
        return cells.reshape(count, count)

    def per_class(self) -> dict[str, dict[str, Any]]:
        groups = (self.labels[self.labels == self.predicted], self.labels, self.predicted)
        counts = (np.bincount(group, minlength=len(self.class_names)).tolist() for group in groups)
        return {
            name: {
                "examples": true,
                "errors": true - right,
                "accuracy": right / true if true else None,
                **figures.precision_recall_f1(right, true, chosen),
            }
            for name, right, true, chosen in zip(self.class_names, *counts, strict=True)
        }

    def worst(self, count: int) -> list[Mistake]:
        wrong, names = np.flatnonzero(self.labels != self.predicted), self.class_names
        return [
            Mistake(i, names[self.labels[i]], f"{names[self.predicted[i]]} ({self.scores[i]:.0%})")
            for i in wrong[np.argsort(-self.scores[wrong], kind="stable")[:count]]
        ]


def _one_name(label: Any) -> str:
    """A row of 0/1 columns gives a tuple, and an array may give a number."""
    if isinstance(label, tuple):
        return "+".join(label)
    return whole_number(label) if isinstance(label, str) else f"{label:g}"


@dataclass(frozen=True)
class Classes(NamedClasses):
    """Probabilities that sum to 1. A builder that is given a count or names has this task.

    >>> cnnkit.models.scenenet(cnnkit.tasks.Classes.of(["day", "night"]), (32, 32, 3)).output_shape
    (None, 2)
    """

    kind, description = "classes", "one class for each example"
    losses: ClassVar = {
        "cross_entropy": ("temperature", "smoothing", "pull"),
        "rbf_map": (),
        "rbf_mse": (),
        "tanh_mse": (),
    }
    keras_metrics, suits_ridge = ("accuracy",), True
    served_key, table_keys = "label", ("label", "score", "unknown")

    @classmethod
    def suits(cls, labels: Sequence[Any], identities: np.ndarray) -> bool:
        return True

    @classmethod
    def for_labels(cls, labels: Sequence[Any], names: Sequence[str] | None) -> Self:
        return cls(tuple(names or in_natural_order(filter(None, map(_one_name, set(labels))))))

    def column(self, labels: Any, identities: np.ndarray) -> tuple[Any, Refusals]:
        by_label = {label: _one_name(label) for label in set(labels)}
        names = [by_label[label] for label in labels]
        places = places_among(self.names, set(names))
        numbers = np.array([places[name] for name in names], "int32")
        return numbers, {
            row: f"class {names[row]!r} has no training examples"
            if names[row]
            else "it has no label"
            for row in np.flatnonzero(numbers < 0).tolist()
        }

    def knows(self, labels: Any) -> bool:
        return -1 not in places_among(self.names, map(_one_name, set(labels))).values()

    def respellings(self, labels: Any) -> dict[str, str]:
        found = places_among(self.names, map(_one_name, set(labels)))
        return {n: self.names[i] for n, i in found.items() if i >= 0 and n != self.names[i]}

    def in_words(self, target: np.ndarray) -> str:
        return self.names[int(target)]

    def counts(self, targets: np.ndarray, among: np.ndarray) -> dict[str, int]:
        counts = np.bincount(targets, minlength=self.units).tolist()
        return dict(zip(self.names, counts, strict=True))

    def strata(self, targets: np.ndarray) -> np.ndarray:
        return targets

    class_numbers = strata

    def fits(self, shape: Sequence[Any], activation: str | None) -> bool:
        is_binary = (tuple(shape[1:]), activation, self.units) == ((1,), "sigmoid", 2)
        return is_binary or super().fits(shape, activation)

    def after_own_head(self, outputs: Any, activation: str | None) -> Any:
        if outputs.shape[-1] == 1:  # One sigmoid gives 1 - p, and p.
            return Scaling(centre=[1, 0], spread=[-1, 1], name="probabilities")(outputs)
        return super().after_own_head(outputs, activation)

    def targets(self, split: Split) -> np.ndarray:
        self.require_like(split)
        return self.numbering(split, np.unique(split.targets))[split.targets]

    def loss(self, from_scores: bool, stage: Stage | None = None) -> Any:
        of_the_papers = {
            "rbf_map": losses.RBFMaximumAPosteriori(from_scores=True),
            "rbf_mse": losses.RBFMeanSquaredError(from_scores=True),
            "tanh_mse": losses.SquashedSquaredError(),
        }
        if stage and stage.loss in of_the_papers:
            if not from_scores:
                raise CnnkitError(f"The loss {stage.loss!r} needs a model that ends in logits.")
            return of_the_papers[stage.loss]
        if not stage or (stage.temperature, stage.smoothing, stage.pull) == (1, 0, 0):
            return keras.losses.SparseCategoricalCrossentropy(from_scores)
        softened = losses.SoftenedCrossEntropy(stage.temperature, stage.smoothing, stage.pull)
        return softened if from_scores else lambda y, p: softened.call(y, self.scores_behind(p))

    def metric(self, from_scores: bool) -> keras.metrics.Metric:
        return Accuracy()

    def with_class_weights(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return arguments

    def ridge_targets(self, targets: np.ndarray, balance: float) -> RidgeTargets:
        rarity = rarities(np.bincount(targets, minlength=self.units)) ** balance
        rarity /= np.median(rarity)
        scores = np.zeros((len(targets), self.units), "float32")
        # Even with equal weights, a few examples of a class give new ones lower scores.
        scores[np.arange(len(targets)), targets] = RIDGE_MARGIN * rarity[targets] ** 0.2
        return scores, rarity[targets]

    def balanced(self, train: Split) -> Self:
        return self.with_offsets(np.bincount(self.targets(train), minlength=self.units), 1.0)

    def calibrated(self, validate: Validate) -> Self:
        reading = replace(self, temperature=READING_TEMPERATURE)
        return self.with_best_temperature(*joined(validate(reading, self.most_calibrated)))

    def check_crops(self, ten_crop: bool) -> None:
        pass

    def measure(self, answered: Answered, split: str) -> Evaluation:
        batches = []
        for labels, probabilities in answered:
            order = np.argsort(-probabilities, axis=1, kind="stable")
            ranks = (order == labels[:, None]).argmax(1)
            batches.append((labels, order[:, 0].copy(), probabilities.max(1), ranks))
        labels, predicted, scores, ranks = map(np.concatenate, zip(*batches, strict=True))
        return Evaluation(self.names, labels, predicted, scores, ranks, split)

    def suspects(self, targets: np.ndarray, answers: np.ndarray) -> Iterator[Suspect]:
        # A class's only example has no others to be judged by.
        has_company = np.bincount(targets)[targets] > 1
        for place in np.flatnonzero((answers.argmax(1) != targets) & has_company).tolist():
            given, best = targets[place], answers[place].argmax()
            share = float(answers[place, best]) / answers[place, [given, best]].sum(dtype=float)
            yield Suspect(place, self.names[given], self.names[best], float(share))

    def served(self, answers: tf.Tensor) -> Tensors:
        scores, places = tf.math.top_k(answers, min(TOP, self.units))
        labels = tf.gather(tf.constant(self.names), places)
        return {
            "label": labels[:, 0],
            "score": scores[:, 0],
            "top_labels": labels,
            "top_scores": scores,
            "probabilities": answers,
        }
