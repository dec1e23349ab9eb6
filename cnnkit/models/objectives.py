"""The loss and the measure that go with each kind of output."""

from typing import Any

import keras
from keras import ops

from cnnkit.spec import UNLABELLED, Classes, Map, Mask, Output

# A map's peak counts as right within this many of its cells.
PEAK_TOLERANCE = 2.0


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
    return ops.cast(ops.cast(squares, "float32") <= PEAK_TOLERANCE**2, "float32")


class Accuracy(keras.metrics.MeanMetricWrapper):
    """Counts each labelled example or pixel once, whatever its weight in the loss.

    The repeats that fill up the replicas' last shares weigh nothing, and are not counted.
    """

    def __init__(self, output: Output | None = None) -> None:
        self._masks = isinstance(output, Mask)
        classes = keras.metrics.sparse_categorical_accuracy
        super().__init__(peak_is_near if isinstance(output, Map) else classes, "accuracy")

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        counted = None if sample_weight is None else ops.sign(sample_weight)
        if self._masks:
            labelled = ops.cast(y_true != UNLABELLED, "float32")
            counted = labelled if counted is None else labelled * ops.reshape(counted, (-1, 1, 1))
        return super().update_state(y_true, y_pred, counted)


def loss_for(output: Output | None, from_scores: bool) -> keras.losses.Loss:
    if isinstance(output, Classes):
        ignored = UNLABELLED if isinstance(output, Mask) else None
        return keras.losses.SparseCategoricalCrossentropy(from_scores, ignored)
    if isinstance(output, Map):
        return MapCrossEntropy(from_scores)
    return keras.losses.MeanSquaredError()


def measure_for(output: Output | None) -> keras.metrics.Metric:
    if isinstance(output, Classes | Map):
        return Accuracy(output)
    return keras.metrics.CosineSimilarity("cosine")
