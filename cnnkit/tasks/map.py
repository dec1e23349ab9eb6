"""The probability that a tracker's object is at each place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import keras
from keras import ops

from cnnkit import statistics
from cnnkit.augment.base import Augmentation, with_noise
from cnnkit.inputs.base import Input, Tensors
from cnnkit.ops.datasets import Fetch
from cnnkit.optional import tf
from cnnkit.recipe import Stage
from cnnkit.tasks.base import Answered, Task
from cnnkit.tasks.classes import Accuracy
from cnnkit.tasks.figures import Result

if TYPE_CHECKING:
    from cnnkit.data import Split

# In cells of the map: how near a peak must be to count as right, and how far its mass reaches.
_PEAK_TOLERANCE, _PEAK_RADIUS = 2.0, 3


def _rows(maps: Any) -> Any:
    return ops.reshape(maps, (-1, maps.shape[1] * maps.shape[2]))


@keras.saving.register_keras_serializable("cnnkit")
class MapCrossEntropy(keras.losses.CategoricalCrossentropy):
    """Takes each whole map as one distribution."""

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return super().call(_rows(y_true), _rows(y_pred))


def peak_is_near(y_true: Any, y_pred: Any) -> Any:
    width = y_pred.shape[2]
    true, found = ops.argmax(_rows(y_true), 1), ops.argmax(_rows(y_pred), 1)
    squares = (true // width - found // width) ** 2 + (true % width - found % width) ** 2
    return ops.cast(ops.cast(squares, "float32") <= _PEAK_TOLERANCE**2, "float32")


def peaks(maps: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return each peak's (x, y) from the middle, in widths and heights, and the mass around it."""
    _, height, width = maps.shape
    best = tf.argmax(tf.reshape(maps, (-1, height * width)), 1, tf.int32)[:, None, None]
    rows, columns = tf.range(height)[:, None], tf.range(width)[None]
    near = tf.maximum(abs(rows - best // width), abs(columns - best % width)) <= _PEAK_RADIUS
    around = maps * tf.cast(near, tf.float32)
    mass = tf.reduce_sum(around, (1, 2))
    places = [
        tf.reduce_sum(around * (tf.cast(cells, tf.float32) + 0.5), (1, 2)) / (mass * side) - 0.5
        for cells, side in ((columns, width), (rows, height))
    ]
    return tf.stack(places, 1), mass


@dataclass(frozen=True)
class MapEvaluation(Result):
    """`accuracy` is the share of peaks that are at the right place."""

    headline = ("accuracy", "interval")

    split: str
    examples: int
    accuracy: float

    @property
    def interval(self) -> tuple[float, float]:
        return statistics.interval(self.accuracy, self.examples)


@dataclass(frozen=True)
class Map(Task):
    """Its targets come from the augmentation that makes the pairs of frames."""

    kind, description = "map", "a map of where an object is"
    is_labelled, names = False, ()
    losses: ClassVar = {"cross_entropy": ("smoothing",)}
    served_key = "map"

    probabilities: bool = True

    @classmethod
    def of(cls, classes: Any, probabilities: bool = True) -> Self:
        return cls(probabilities)

    @property
    def ends_in_scores(self) -> bool:
        return not self.probabilities

    def activated(self, scores: Any) -> Any:
        last = keras.layers.Softmax((1, 2), dtype="float32", name="probabilities")
        return last(scores) if self.probabilities else scores

    def answers(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs if self.probabilities else ops.softmax(outputs, (1, 2))

    def fetch(self, split: Split, input_spec: Input, augment: Sequence[Augmentation]) -> Fetch:
        def maps(_: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
            pairs: Any
            pairs, share = with_noise(augment, noise)[-1]
            return pairs.maps(share)

        return maps

    def loss(self, from_scores: bool, stage: Stage | None = None) -> Any:
        return MapCrossEntropy(from_scores, stage.smoothing if stage else 0.0)

    def metric(self, from_scores: bool) -> keras.metrics.Metric:
        return Accuracy(peak_is_near)

    def measure(self, answered: Answered, split: str) -> MapEvaluation:
        right = ops.concatenate([peak_is_near(*batch) for batch in answered])
        return MapEvaluation(split, len(right), float(ops.sum(right)) / len(right))

    def served(self, answers: tf.Tensor) -> Tensors:
        offsets, mass = peaks(answers)
        return {"map": answers, "offset": offsets, "score": mass}
