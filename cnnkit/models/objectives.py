"""The loss and the measure that go with each kind of output."""

from typing import Any

import keras
import numpy as np
from keras import ops

from cnnkit.errors import CnnkitError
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
            if counted is not None and len(counted.shape) == 1:
                counted = counted[:, None, None]
            counted = labelled if counted is None else labelled * counted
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


def tempered(probabilities: Any, temperature: float) -> Any:
    """Return the softmax of the scores behind these probabilities, divided by `temperature`."""
    # Keras keeps the scores on a softmax's result. They are exact where a probability is zero.
    scores = getattr(probabilities, "_keras_logits", None)
    if scores is None:
        scores = ops.log(ops.maximum(ops.cast(probabilities, "float32"), 1e-37))
    return keras.activations.softmax(ops.cast(scores, "float32") / temperature)


def with_pixel_weights(arguments: dict[str, Any]) -> dict[str, Any]:
    """Turn `fit`'s `class_weight` into a weight for each pixel, since Keras has one a picture."""
    arguments, table = dict(arguments), np.ones(UNLABELLED + 1, "float32")
    for number, weight in arguments.pop("class_weight").items():
        if not isinstance(number, int | np.integer) or not 0 <= number < UNLABELLED:
            raise CnnkitError(f"`class_weight` must have class numbers as keys; got {number!r}.")
        table[number] = weight
    x, y = arguments["x"], arguments.get("y")
    if hasattr(x, "element_spec") and len(x.element_spec) == 2:
        weighted = x.map(lambda pixels, masks: (pixels, masks, _weights_of(masks, table)))
        return arguments | {"x": weighted}
    if y is None or arguments.get("sample_weight") is not None:
        raise CnnkitError(
            "For masks, `class_weight` needs arrays or a dataset of pictures and masks, with no "
            "weights of their own."
        )
    return arguments | {"sample_weight": ops.convert_to_numpy(_weights_of(y, table))}


def _weights_of(masks: Any, table: np.ndarray) -> Any:
    return ops.take(table, ops.cast(masks, "int32"))
