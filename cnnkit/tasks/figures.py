"""What measuring a model gives, whatever its task, and how that is put into words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from cnnkit import statistics
from cnnkit.errors import CnnkitError

CROSS_VALIDATION = "cross-validation"
NO_TABLE = "This model's answers do not fit in a table. Leave out `--csv`."

_HEADINGS = {
    "interval": "95% interval",
    "iou": "IoU",
    "mean_iou": "Mean IoU",
    "r2": "R2",
    "top5_accuracy": "Top-5 accuracy",
}


@dataclass(frozen=True)
class Mistake:
    """An example's place in what was measured, and in words its target and the model's answer."""

    place: int
    truth: str
    answer: str


@dataclass(frozen=True)
class Suspect:
    """An example whose label the answers contradict. `score` rises to 1 with how clearly."""

    place: int
    label: Any
    suggested: Any
    score: float


class Result:
    """A model's figures on one split.

    Attributes:
        headline: The figures that a run stores and prints.
        details: The others.
    """

    headline: ClassVar[tuple[str, ...]]
    details: ClassVar[tuple[str, ...]] = ()
    split: str
    examples: int

    def per_class(self) -> dict[str, dict[str, Any]]:
        return {}

    @property
    def quality(self) -> float:
        """The main figure, on a scale that ends at 1."""
        return 0.0

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield each example's target and answer."""
        raise CnnkitError(NO_TABLE)

    def worst(self, count: int) -> list[Mistake]:
        return []

    def summary(self) -> dict[str, Any]:
        names = ("split", "examples", *self.headline, *self.details)
        figures = {name: getattr(self, name) for name in names}
        return figures | ({"per_class": rows} if (rows := self.per_class()) else {})


def heading(key: str) -> str:
    return _HEADINGS.get(key, key.replace("_", " ").capitalize())


def formatted(key: str, value: float | None) -> str:
    if value is None:
        return "-"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.2%}" if key.endswith(("accuracy", "iou")) else f"{value:.4g}"


def _counted(split: str, examples: int) -> str:
    how = split if split == CROSS_VALIDATION else f"{split} split"
    return f"{how}, {examples:,} example{'s' * (examples != 1)}"


def accuracy_in_words(
    accuracy: float, split: str, examples: int, interval: Sequence[float] | None = None
) -> str:
    """State an accuracy with all that is needed to judge it. The interval is by default Wilson's.

    >>> cnnkit.training.accuracy_in_words(12 / 14, "test", 14)
    '85.71% (test split, 14 examples; 95% interval 60.06% to 95.99%)'
    """
    low, high = interval or statistics.interval(accuracy, examples)
    return f"{accuracy:.2%} ({_counted(split, examples)}; 95% interval {low:.2%} to {high:.2%})"


def in_words(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the heading of each figure in a summary, and the figure with what it is measured on."""
    counted = summary["split"], summary["examples"]
    for key, value in summary.items():
        if key == "accuracy" and value is not None:
            yield heading(key), accuracy_in_words(value, *counted, summary.get("interval"))
        elif isinstance(value, float):
            yield heading(key), f"{formatted(key, value)} ({_counted(*counted)})"


def precision_recall_f1(right: int, true: int, chosen: int) -> dict[str, float | None]:
    """Take the counts of a class's right answers, of its examples, and of all answers of it."""
    return {
        "precision": right / chosen if chosen else None,
        "recall": right / true if true else None,
        "f1": 2 * right / (true + chosen) if true + chosen else None,
    }


def mean_of(rows: Mapping[str, Mapping[str, Any]], key: str) -> float | None:
    """Average a figure over the classes that have it."""
    values = [row[key] for row in rows.values() if row[key] is not None]
    return sum(values) / len(values) if values else None
