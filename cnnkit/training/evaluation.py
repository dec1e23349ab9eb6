"""Measuring a classifier on labelled pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cnnkit import progress
from cnnkit.data import Split
from cnnkit.inputs import views
from cnnkit.models.model import Model, spec_of


@dataclass(frozen=True, eq=False)
class Evaluation:
    """For each example: its class, the model's choice, that choice's probability, and how many
    classes the model put before the right one.
    """

    class_names: Sequence[str]
    labels: np.ndarray
    predicted: np.ndarray
    scores: np.ndarray
    ranks: np.ndarray

    @property
    def examples(self) -> int:
        return len(self.labels)

    @property
    def errors(self) -> int:
        return int((self.labels != self.predicted).sum())

    @property
    def accuracy(self) -> float:
        return (self.examples - self.errors) / self.examples

    @property
    def top5_accuracy(self) -> float:
        return float((self.ranks < 5).mean())

    def confusion(self) -> np.ndarray:
        """Return counts with a row for each true class and a column for each predicted one."""
        count = len(self.class_names)
        cells = np.bincount(self.labels * count + self.predicted, minlength=count**2)
        return cells.reshape(count, count)

    def per_class(self) -> dict[str, dict[str, Any]]:
        count, wrong = len(self.class_names), self.labels != self.predicted
        examples = np.bincount(self.labels, minlength=count).tolist()
        errors = np.bincount(self.labels[wrong], minlength=count).tolist()
        return {
            name: {"examples": n, "errors": e, "accuracy": (n - e) / n if n else None}
            for name, n, e in zip(self.class_names, examples, errors, strict=True)
        }

    def summary(self) -> dict[str, Any]:
        figures = ("accuracy", "top5_accuracy", "errors", "examples")
        return {**{name: getattr(self, name) for name in figures}, "per_class": self.per_class()}


def measure(model: Model, splits: Sequence[Split], ten_crop: bool = False) -> Evaluation:
    spec = spec_of(model)
    answer = views.canvas_function(model, ten_crop)
    labels = np.concatenate([split.labels_for(spec.classes) for split in splits])
    predicted, ranks = np.zeros((2, len(labels)), "int32")
    scores, done = np.zeros(len(labels), "float32"), 0
    with progress.bars() as bars:
        task = bars.add_task("Evaluating", total=len(labels))
        for canvases in (batch for split in splits for batch in split.pixels(spec.input)):
            probabilities, places = answer(canvases).numpy(), slice(done, done + len(canvases))
            order = np.argsort(-probabilities, axis=1, kind="stable")
            predicted[places], scores[places] = order[:, 0], probabilities.max(1)
            ranks[places] = (order == labels[places, None]).argmax(1)
            done = places.stop
            bars.update(task, completed=done)
    return Evaluation(spec.classes.names, labels, predicted, scores, ranks)
