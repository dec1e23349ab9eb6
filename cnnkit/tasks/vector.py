"""Features, as from a network without its top, or a row of numbers that is learned."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import keras
import numpy as np

from cnnkit.errors import CnnkitError
from cnnkit.inputs.base import Tensors
from cnnkit.optional import tf
from cnnkit.recipe import Stage
from cnnkit.tasks.base import Answered, Task
from cnnkit.tasks.figures import Result

if TYPE_CHECKING:
    from cnnkit.data import Split


@dataclass(frozen=True)
class VectorEvaluation(Result):
    """`cosine` is the mean between the model's vectors and the wanted ones."""

    headline = ("cosine",)
    accuracy = None

    split: str
    examples: int
    cosine: float

    @property
    def quality(self) -> float:
        return self.cosine


@dataclass(frozen=True)
class Vector(Task):
    """Data with no labels has this task too, with no `size`."""

    kind, description = "vector", "features"
    is_labelled, names = False, ()
    watched = "cosine"
    losses: ClassVar = {"squared_error": ()}
    served_key = answers_key = "features"

    size: int | None = None

    @property
    def units(self) -> int:
        return self.size or 0

    def counts(self, targets: np.ndarray, among: np.ndarray) -> dict[str, int]:
        return {"unlabelled": len(targets)}

    def has_targets(self, split: Split) -> bool:
        return isinstance(split.task, Vector) and bool(split.task.size)

    def adapted(self, split: Split) -> Vector:
        if self.size and self.has_targets(split) and split.task.units != self.size:
            raise CnnkitError(
                f"The data's vectors have {split.task.units} values, and the model gives "
                f"{self.size}."
            )
        return self

    def loss(self, from_scores: bool, stage: Stage | None = None) -> Any:
        return keras.losses.MeanSquaredError()

    def metric(self, from_scores: bool) -> keras.metrics.Metric:
        return keras.metrics.CosineSimilarity(self.watched)

    def check_crops(self, ten_crop: bool) -> None:
        pass

    def measure(self, answered: Answered, split: str) -> VectorEvaluation:
        metric, count = self.metric(False), 0
        for targets, answers in answered:
            metric.update_state(targets, answers)
            count += len(targets)
        return VectorEvaluation(split, count, float(metric.result()))

    def served(self, answers: tf.Tensor) -> Tensors:
        return {"features": answers}
