"""One class for each pixel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import keras
import numpy as np
from keras import ops

from cnnkit import statistics
from cnnkit.augment.base import UNLABELLED, Augmentation, with_noise
from cnnkit.errors import CnnkitError
from cnnkit.inputs.base import Input, Tensors
from cnnkit.layers import Conv2D
from cnnkit.ops.datasets import Fetch, gathering
from cnnkit.ops.framing import centre
from cnnkit.optional import tf
from cnnkit.recipe import Stage
from cnnkit.tasks import figures
from cnnkit.tasks.base import Answered, Refusals, Validate, for_each_example, joined
from cnnkit.tasks.classes import Accuracy
from cnnkit.tasks.named_classes import READING_TEMPERATURE, NamedClasses

if TYPE_CHECKING:
    from cnnkit.data import Split

_CALIBRATED_PICTURES = 200


class PixelAccuracy(Accuracy):
    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        counted = ops.cast(y_true != UNLABELLED, "float32")
        if sample_weight is not None:
            counted *= (
                sample_weight[:, None, None] if len(sample_weight.shape) == 1 else sample_weight
            )
        return super().update_state(y_true, y_pred, counted)


@keras.saving.register_keras_serializable("cnnkit")
class PixelCrossEntropy(keras.losses.SparseCategoricalCrossentropy):
    """Keras's own loss has no gradient on PyTorch for a map of probabilities, only of scores."""

    def call(self, y_true: Any, y_pred: Any) -> Any:
        scores = ops.log(ops.maximum(y_pred, keras.config.epsilon()))
        return keras.losses.sparse_categorical_crossentropy(y_true, scores, True, UNLABELLED)


def _smoothed_loss(smoothing: float, from_scores: bool, masks: Any, answers: Any) -> Any:
    """Return each pixel's loss, scaled so that their mean is that over the labelled ones."""
    labelled = ops.cast(masks != UNLABELLED, "float32")
    truth = ops.one_hot(ops.cast(masks, "int32"), answers.shape[-1])
    each = keras.losses.categorical_crossentropy(truth, answers, from_scores, smoothing)
    return ops.divide_no_nan(each * labelled, ops.mean(labelled))


@dataclass(frozen=True, eq=False)
class MaskEvaluation(figures.Result):
    """`counts` has the labelled pixels, by their true class and by the model's choice.

    `by_picture` has a row for each picture: its pixels that are right, and those that are labelled.

    >>> result = cnnkit.training.MaskEvaluation(["sky", "road"], np.array([[3, 1], [0, 4]]), 1)
    >>> result.accuracy, result.mean_iou
    (0.875, 0.775)
    """

    headline = ("accuracy", "interval", "mean_iou")

    class_names: Sequence[str]
    counts: np.ndarray
    examples: int
    split: str = "all"
    by_picture: np.ndarray | None = None

    def confusion(self) -> np.ndarray:
        return self.counts

    @property
    def accuracy(self) -> float:
        return float(self.counts.trace() / max(self.counts.sum(), 1))

    @property
    def interval(self) -> tuple[float, float]:
        if self.by_picture is None:
            return statistics.interval(self.accuracy, self.examples)
        return statistics.grouped_interval(*self.by_picture.T)

    @property
    def mean_iou(self) -> float:
        """Intersection over union, averaged over the classes that are there or were predicted."""
        return figures.mean_of(self.per_class(), "iou") or 0.0

    @property
    def quality(self) -> float:
        return self.accuracy

    def rows(self) -> Iterator[dict[str, Any]]:
        for right, labelled in () if self.by_picture is None else self.by_picture.tolist():
            yield {"pixels": labelled, "accuracy": right / labelled if labelled else None}

    def per_class(self) -> dict[str, dict[str, Any]]:
        totals = np.array([self.counts.diagonal(), self.counts.sum(1), self.counts.sum(0)]).tolist()
        return {
            name: {
                "pixels": true,
                "accuracy": right / true if true else None,
                "iou": right / (true + chosen - right) if true + chosen else None,
            }
            for name, right, true, chosen in zip(self.class_names, *totals, strict=True)
        }


@dataclass(frozen=True)
class Mask(NamedClasses):
    """The data's column is its mask files. A split's `targets` say which classes each shows.

    >>> cnnkit.models.lenet1(cnnkit.tasks.Mask.of(["paper", "ink"])).output_shape
    (None, 28, 28, 2)
    """

    kind, description = "mask", "a class for each pixel"
    losses: ClassVar = {"cross_entropy": ("smoothing",)}
    served_key, rank = "mask", 4

    def __post_init__(self) -> None:
        if len(self.names) > UNLABELLED:
            raise CnnkitError(f"A mask has up to {UNLABELLED} `classes`; got {len(self.names)}.")

    @classmethod
    def for_labels(cls, labels: Sequence[Any], names: Sequence[str] | None) -> Self:
        return cls(tuple(names or ()))

    def column(self, labels: Any, identities: np.ndarray) -> tuple[Any, Refusals]:
        return labels, {}

    def head(self, features: Any, maps: Any, sides: Sequence[Any]) -> Any:
        if maps is None or len(sides) != 3:
            raise CnnkitError(
                "Masks need a network with convolutions on pictures, as scenenet has."
            )
        return keras.layers.Resizing(*sides[:2], name="enlarged")(
            Conv2D(self.units, 1, name="head")(maps)
        )

    def framed(self, input_spec: Input) -> Input:
        """A mask covers all of its picture, so no part may be cropped or padded."""
        image: Any = input_spec
        return (
            image
            if image.framing == "stretch"
            else replace(image, resize=image.crop, framing="stretch")
        )

    def fetch(self, split: Split, input_spec: Input, augment: Sequence[Augmentation]) -> Fetch:
        numbers = np.full(256, UNLABELLED, "int32")
        numbers[: split.task.units] = self.numbering(split, range(len(split.class_names)))
        store, rows = split.column.at_size(input_spec.canvas[:2]), gathering(split.rows)

        def fetch(places: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
            masks = store.gather(rows(places, noise))
            for step, share in with_noise(augment, noise):
                masks = step.apply_to_masks(masks, share)
            return tf.gather(numbers, tf.cast(centre(masks, *input_spec.crop)[..., 0], tf.int32))

        return fetch

    def loss(self, from_scores: bool, stage: Stage | None = None) -> Any:
        if stage and stage.smoothing:
            return partial(_smoothed_loss, stage.smoothing, from_scores)
        if not from_scores and keras.backend.backend() == "torch":
            return PixelCrossEntropy()
        return keras.losses.SparseCategoricalCrossentropy(from_scores, UNLABELLED)

    def metric(self, from_scores: bool) -> keras.metrics.Metric:
        return PixelAccuracy()

    def with_class_weights(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Give each pixel a weight, where Keras would have one for a picture."""
        arguments, table = dict(arguments), np.ones(UNLABELLED + 1, "float32")
        for number, weight in arguments.pop("class_weight").items():
            if not isinstance(number, int | np.integer) or not 0 <= number < UNLABELLED:
                raise CnnkitError(
                    f"`class_weight` must have class numbers as keys; got {number!r}."
                )
            table[number] = weight
        x, y = arguments["x"], arguments.get("y")
        if hasattr(x, "element_spec") and len(x.element_spec) == 2:
            weighted = x.map(lambda x, y: (x, y, tf.gather(table, tf.cast(y, tf.int32))))
            return arguments | {"x": weighted}
        if y is None or arguments.get("sample_weight") is not None:
            raise CnnkitError(
                "For masks, `class_weight` needs arrays or a dataset of pictures and masks, with "
                "no weights of their own."
            )
        return arguments | {"sample_weight": table[np.asarray(y, int)]}

    def balanced(self, train: Split) -> Self:
        masks = train.column.at_size((64, 64)).gather(train.sample(2000).rows).numpy()
        theirs = np.bincount(masks.ravel(), minlength=256)[: train.task.units]
        numbers = self.numbering(train, range(train.task.units))
        # With more strength, small objects spread beyond their outlines, and the IoU falls.
        return self.with_offsets(np.bincount(numbers, theirs, self.units), 0.25)

    def calibrated(self, validate: Validate) -> Self:
        random, each = np.random.default_rng(0), self.most_calibrated / _CALIBRATED_PICTURES

        def some_pixels(masks: np.ndarray, read: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            chosen = (masks != UNLABELLED) & (random.random(masks.shape) < each / masks[0].size)
            return masks[chosen], read[chosen]

        answered = validate(replace(self, temperature=READING_TEMPERATURE), _CALIBRATED_PICTURES)
        return self.with_best_temperature(*joined(some_pixels(*batch) for batch in answered))

    def measure(self, answered: Answered, split: str) -> MaskEvaluation:
        cells, by_picture = np.zeros(self.units**2, "int64"), list[Any]()
        for masks, probabilities in answered:
            chosen, labelled = probabilities.argmax(-1), masks != UNLABELLED
            cells += np.bincount((masks * self.units + chosen)[labelled], minlength=len(cells))
            by_picture += zip((chosen == masks).sum((1, 2)), labelled.sum((1, 2)), strict=True)
        counts = cells.reshape(self.units, -1)
        return MaskEvaluation(self.names, counts, len(by_picture), split, np.array(by_picture))

    def served(self, answers: tf.Tensor) -> Tensors:
        names = for_each_example(self.names, answers)
        return {"mask": tf.argmax(answers, -1, tf.int32), "labels": names}
