"""Measuring a model on labelled examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from cnnkit import batching, progress, statistics
from cnnkit.data import Split, batches, fetching
from cnnkit.data.example_files import ExampleFiles
from cnnkit.errors import CnnkitError
from cnnkit.inputs import views
from cnnkit.models import objectives
from cnnkit.models.model import Model, spec_of
from cnnkit.spec import UNLABELLED, AudioInput, Classes, Mask, TextInput, Vector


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
    split: str = "all"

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
    def interval(self) -> tuple[float, float]:
        return statistics.interval(self.accuracy, self.examples)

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
        figures = ("split", "examples", "accuracy", "interval", "top5_accuracy", "errors")
        return {**{name: getattr(self, name) for name in figures}, "per_class": self.per_class()}


@dataclass(frozen=True, eq=False)
class MaskEvaluation:
    """`counts` has the labelled pixels, by their true class and by the model's choice.

    `by_picture` has a row for each picture: its pixels that are right, and those that are labelled.

    >>> result = cnnkit.training.MaskEvaluation(["sky", "road"], np.array([[3, 1], [0, 4]]), 1)
    >>> result.accuracy, result.mean_iou
    (0.875, 0.775)
    """

    class_names: Sequence[str]
    counts: np.ndarray
    examples: int
    split: str = "all"
    by_picture: np.ndarray | None = None

    def confusion(self) -> np.ndarray:
        return self.counts

    @property
    def interval(self) -> tuple[float, float]:
        if self.by_picture is None:
            return statistics.interval(self.accuracy, self.examples)
        return statistics.grouped_interval(*self.by_picture.T)

    @property
    def accuracy(self) -> float:
        return float(self.counts.trace() / max(self.counts.sum(), 1))

    @property
    def mean_iou(self) -> float:
        """Intersection over union, averaged over the classes that are there or were predicted."""
        ious = [row["iou"] for row in self.per_class().values() if row["iou"] is not None]
        return float(np.mean(ious)) if ious else 0.0

    def per_class(self) -> dict[str, dict[str, Any]]:
        totals = (self.counts.diagonal(), self.counts.sum(1), self.counts.sum(0))
        return {
            name: {
                "pixels": true,
                "accuracy": right / true if true else None,
                "iou": right / (true + chosen - right) if true + chosen else None,
            }
            for name, right, true, chosen in zip(
                self.class_names, *np.array(totals).tolist(), strict=True
            )
        }

    def summary(self) -> dict[str, Any]:
        figures = ("split", "examples", "accuracy", "interval", "mean_iou")
        return {**{name: getattr(self, name) for name in figures}, "per_class": self.per_class()}


@dataclass(frozen=True)
class Score:
    """A tracker's share of peaks at the right place, or the mean cosine to the wanted vectors."""

    split: str
    examples: int
    accuracy: float | None = None
    cosine: float | None = None

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.accuracy is None else statistics.interval(self.accuracy, self.examples)

    def summary(self) -> dict[str, Any]:
        figures = {**vars(self), "interval": self.interval}
        return {name: value for name, value in figures.items() if value is not None}


Result = Evaluation | MaskEvaluation | Score


def answers(model: Model, splits: Sequence[Split], size: int = 8) -> Iterator[tuple[Any, Any, Any]]:
    """Yield each batch's inputs, its targets, and the model's answers."""
    answer = views.for_inference(lambda inputs: views.answer(model, inputs))
    for split in splits:
        with progress.bars() as bars:
            feed = batches.epochs_of(fetching.feed(split, spec_of(model)), size, False)
            for inputs, targets in bars.track(feed, description="Evaluating"):
                yield inputs.numpy(), targets.numpy(), answer(inputs).numpy()


def _masks(model: Model, splits: Sequence[Split], name: str) -> MaskEvaluation:
    names = spec_of(model).classes.names
    cells, by_picture = np.zeros(len(names) ** 2, "int64"), list[Any]()
    for _, masks, probabilities in answers(model, splits):
        chosen, labelled = probabilities.argmax(-1), masks != UNLABELLED
        cells += np.bincount((masks * len(names) + chosen)[labelled], minlength=len(cells))
        by_picture += zip((chosen == masks).sum((1, 2)), labelled.sum((1, 2)), strict=True)
    counts = cells.reshape(len(names), -1)
    return MaskEvaluation(names, counts, len(by_picture), name, np.array(by_picture))


def has_targets(model: Model, split: Split) -> bool:
    return not isinstance(spec_of(model).output, Vector) or split.vectors is not None


def measure(model: Model, splits: Sequence[Split], ten_crop: bool = False) -> Result:
    """Measure a model on splits that have one name."""
    output, name = spec_of(model).output, splits[0].name
    if ten_crop:
        views.check_ten_crop(model)
    if not all(has_targets(model, split) for split in splits):
        raise CnnkitError("This model gives features, and the data has no vectors to compare.")
    if isinstance(output, Mask):
        return _masks(model, splits, name)
    if isinstance(output, Classes):
        return _classes(model, splits, name, ten_crop)
    metric = objectives.measure_for(output)
    for _, targets, values in answers(model, splits, 32):
        metric.update_state(targets, values)
    return Score(name, sum(map(len, splits)), **{metric.name: float(metric.result())})


def class_probabilities(model: Model, split: Split, ten_crop: bool = False) -> Iterator[np.ndarray]:
    """Yield a classifier's answers in batches, as its export would give them."""
    taken = spec_of(model).input
    inputs: Iterator[Any]
    if isinstance(taken, AudioInput) and isinstance(split.examples, ExampleFiles):
        split.examples.require(taken.kind)
        sounds = split.examples.contents(split.rows)
        inputs = batching.by_size(sounds, len, 64, batching.MOST_FILE_BYTES)
        answer = views.string_function(model, views.answer_sounds)
    elif isinstance(taken, TextInput):
        inputs, answer = split.prepared(taken), views.string_function(model, views.answer_texts)
    else:
        inputs, answer = split.prepared(taken), views.canvas_function(model, ten_crop)
    return (answer(tf.constant(batch)).numpy() for batch in inputs)


def _classes(model: Model, splits: Sequence[Split], name: str, ten_crop: bool) -> Evaluation:
    classes = spec_of(model).classes
    labels = np.concatenate([split.labels_for(classes) for split in splits])
    predicted, ranks = np.zeros((2, len(labels)), "int32")
    scores, done = np.zeros(len(labels), "float32"), 0
    with progress.bars() as bars:
        task = bars.add_task("Evaluating", total=len(labels))
        for split in splits:
            for probabilities in class_probabilities(model, split, ten_crop):
                places = slice(done, done + len(probabilities))
                order = np.argsort(-probabilities, axis=1, kind="stable")
                predicted[places], scores[places] = order[:, 0], probabilities.max(1)
                ranks[places] = (order == labels[places, None]).argmax(1)
                done = places.stop
                bars.update(task, completed=done)
    return Evaluation(classes.names, labels, predicted, scores, ranks, name)


def accuracy_in_words(
    accuracy: float, split: str, examples: int, interval: Sequence[float] | None = None
) -> str:
    """State an accuracy with all that is needed to judge it. The interval is by default Wilson's.

    >>> cnnkit.training.accuracy_in_words(12 / 14, "test", 14)
    '85.71% (test split, 14 examples; 95% interval 60.06% to 95.99%)'
    """
    low, high = interval or statistics.interval(accuracy, examples)
    counted = f"{examples:,} example{'s' * (examples != 1)}"
    return f"{accuracy:.2%} ({split} split, {counted}; 95% interval {low:.2%} to {high:.2%})"
