"""What every task can be asked."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import keras
import numpy as np

from cnnkit.augment.base import Augmentation
from cnnkit.errors import CnnkitError
from cnnkit.inputs.base import Input, Tensors
from cnnkit.layers import Dense
from cnnkit.ops.datasets import Fetch, gathering
from cnnkit.optional import tf
from cnnkit.recipe import Stage
from cnnkit.tasks.figures import Result, Suspect

if TYPE_CHECKING:
    from cnnkit.data import Split

SCORES = "scores"

# Batches of targets, each with the model's answers.
type Answered = Iterable[tuple[np.ndarray, np.ndarray]]
# Runs the model, under a task, on up to so many validation examples.
type Validate = Callable[[Task, int], Answered]
# Why an example's label cannot be used, by its row. With None, another row stands for it.
type Refusals = dict[int, str | None]
type RidgeTargets = tuple[np.ndarray, np.ndarray]
# A ridge head aims at this gap between a right score and a wrong one, as a classifier's has.
RIDGE_MARGIN = 8.0


@dataclass(frozen=True)
class Task:
    """What a model gives. A subclass's fields are stored in the model.

    Loaded data has a task too, whose names may be in another order than a model's.

    Attributes:
        kind: Its name in files, and for `--task`.
        description: Completes "This model gives ...".
        is_labelled: Whether its targets are read from the data.
        watched: The metric by which the best epoch is chosen.
        losses: The losses that a stage may name, each with the settings of a stage that it reads.
        unsafe_augmentations: Those that may change a target, and that named recipes leave out.
        served_key: The output by which its export is known.
        answers_key: The output of a portable file that has the answers as they are measured.
        table_keys: What `predict` shows of an answer. With none, it shows all as JSON.
        rank: The axes of a batch of answers.
        suits_ridge: Whether it has `ridge_targets`.
    """

    kind: ClassVar[str]
    description: ClassVar[str]
    is_labelled: ClassVar[bool] = True
    watched: ClassVar[str] = "accuracy"
    higher_is_better: ClassVar[bool] = True
    losses: ClassVar[Mapping[str, tuple[str, ...]]]
    unsafe_augmentations: ClassVar[tuple[str, ...]] = ()
    keras_metrics: ClassVar[tuple[str, ...]] = ()
    served_key: ClassVar[str]
    answers_key: ClassVar[str] = "probabilities"
    table_keys: ClassVar[tuple[str, ...]] = ()
    rank: ClassVar[int] = 2
    suits_ridge: ClassVar[bool] = False

    if TYPE_CHECKING:

        @property
        def names(self) -> tuple[str, ...]: ...

    @classmethod
    def of(cls, classes: Any, probabilities: bool = True) -> Self:
        """Read a builder's `classes` argument."""
        return cls()

    def with_classes(self) -> Task:
        """Return this task, if its outputs stand for classes."""
        raise CnnkitError(
            f"This model gives {self.description}, not classes. Build it with `classes` and "
            "`include_top=True`."
        )

    # Targets from what was read.

    @classmethod
    def suits(cls, labels: Sequence[Any], identities: np.ndarray) -> bool:
        """Say whether labels from a table or an array look like this task's."""
        return False

    @classmethod
    def for_labels(cls, labels: Sequence[Any], names: Sequence[str] | None) -> Self:
        """Return the task that the training labels define. `names` are the source's own."""
        return cls()

    def called(self, heading: str) -> Self:
        """Return this task for the labels under a table's heading."""
        return self

    def column(self, labels: Any, identities: np.ndarray) -> tuple[Any, Refusals]:
        """Return a target for each label, and the rows that must be left out."""
        return np.zeros((len(labels), 0), "float32"), {}

    def knows(self, labels: Any) -> bool:
        """Say whether this is sure to have a place for all of these labels."""
        return True

    def respellings(self, labels: Any) -> dict[str, str]:
        """Return the labels that are taken for a name in another spelling, each with that name."""
        return {}

    def in_words(self, target: np.ndarray) -> str:
        """Return one example's target as a person would write it."""
        return "; ".join(name for name, flag in zip(self.names, target, strict=True) if flag)

    def shortfall(self) -> str | None:
        """Say why data with this task is not enough to train on."""
        return None

    def counts(self, targets: np.ndarray, among: np.ndarray) -> dict[str, int]:
        """Count the examples of each kind. The kinds may depend on the targets `among`."""
        raise NotImplementedError

    def strata(self, targets: np.ndarray) -> np.ndarray:
        """Return a group for each example. The validation split takes a share of each."""
        return np.zeros(len(targets), "int32")

    def class_numbers(self, targets: np.ndarray) -> np.ndarray | None:
        """Return each example's class, if it has exactly one."""
        return None

    # The model's end.

    @property
    def units(self) -> int:
        return len(self.names)

    @property
    def ends_in_scores(self) -> bool:
        """Whether the model's output still lacks the head's activation."""
        return False

    def with_activation(self, wanted: bool) -> Self:
        return self

    def head(self, features: Any, maps: Any, sides: Sequence[Any]) -> Any:
        """Add a layer from a backbone's features, or its last `maps`, to the scores."""
        if len(features.shape) == 4:
            features = keras.layers.GlobalAveragePooling2D(name="pooled")(features)
        return Dense(self.units, name="head")(features)

    def fits(self, shape: Sequence[Any], activation: str | None) -> bool:
        """Say whether a user's own head, with this output and activation, is one for this task."""
        return len(shape) == self.rank and shape[-1] == self.units and activation != "softmax"

    def after_own_head(self, outputs: Any, activation: str | None) -> Any:
        """Add the layers that such a head lacks."""
        return self.activated(scores(outputs))

    def for_trained_head(self) -> Self:
        """Return this task for a head that has learned to give its answers as they are."""
        return self

    def activated(self, scores: Any) -> Any:
        """Add the layer, if any, that follows the scores."""
        return scores

    def finished(self, outputs: Any) -> Any:
        """Apply what was fitted to data, and is stored here, to the last layer's outputs."""
        return outputs

    def answers(self, outputs: tf.Tensor) -> tf.Tensor:
        """Return a model's outputs as they are measured and served."""
        return outputs

    def framed(self, input_spec: Input) -> Input:
        """Return the input that a model needs for this task."""
        return input_spec

    def inherited(self, trained: Task) -> Task | None:
        """Return this task with all that a trained model has fitted, if its head would serve."""
        return self if type(trained) is type(self) else None

    # Training.

    def adapted(self, split: Split) -> Self:
        """Return this task fitted to training data, unless it has been fitted."""
        return self

    def has_targets(self, split: Split) -> bool:
        return True

    def require_like(self, split: Split) -> None:
        if split.task.kind != self.kind:
            raise CnnkitError(
                f"The model gives {self.description}, and {split.examples.origin} has "
                f"{split.task.description}. Build the model with `classes=data.task`, or load the "
                f"data with `task={self.kind!r}`."
            )

    def targets(self, split: Split) -> np.ndarray:
        """Return a split's targets as this model needs them."""
        return split.targets

    def fetch(self, split: Split, input_spec: Input, augment: Sequence[Augmentation]) -> Fetch:
        return gathering(self.targets(split))

    def loss(self, from_scores: bool, stage: Stage | None = None) -> Any:
        raise NotImplementedError

    def metric(self, from_scores: bool) -> keras.metrics.Metric:
        """Return the metric that is named `watched`."""
        raise NotImplementedError

    def with_class_weights(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return `fit`'s arguments, which have `class_weight`, as Keras needs them."""
        raise CnnkitError(
            f"`class_weight` is for classes, and this model gives {self.description}."
        )

    def ridge_targets(self, targets: np.ndarray, balance: float) -> RidgeTargets:
        """Return the scores that a linear head should give, and each example's weight.

        With a `balance` of 1, each class weighs the same, and with 0 each example does.
        """
        raise CnnkitError(
            f"The method 'ridge' does not suit a model that gives {self.description}."
        )

    def from_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return the answers for these values of the layer `scores`."""
        return keras.ops.convert_to_numpy(self.finished(scores))

    def balanced(self, train: Split) -> Self:
        """Return this task with answers that do not favour the commoner classes."""
        return self

    def calibrated(self, validate: Validate) -> Self:
        return self

    def uncalibrated(self) -> Self:
        return self

    # Measuring and serving.

    def check_crops(self, ten_crop: bool) -> None:
        """Refuse ten crops if they would not all have the picture's answer."""
        if ten_crop:
            raise CnnkitError(f"Ten-crop does not suit a model that gives {self.description}.")

    def measure(self, answered: Answered, split: str) -> Result:
        raise NotImplementedError

    def suspects(self, targets: np.ndarray, answers: np.ndarray) -> Iterator[Suspect]:
        """Yield the likely wrong labels, given answers from a model that did not learn them."""
        raise NotImplementedError

    def served(self, answers: tf.Tensor) -> Tensors:
        raise NotImplementedError

    @classmethod
    def brief(cls, served: Mapping[str, Any]) -> dict[str, Any]:
        """Return the answer itself, out of one example's served outputs."""
        return {key: served[key] for key in cls.table_keys if key in served}


def scores(x: Any, factor: float = 1.0) -> Any:
    """Add the layer that recipes train up to: float32, and the largest value wins."""
    return keras.layers.Rescaling(factor, dtype="float32", name=SCORES)(x)


def joined(answered: Answered) -> tuple[np.ndarray, np.ndarray]:
    targets, answers = zip(*answered, strict=True)
    return np.concatenate(targets), np.concatenate(answers)


def for_each_example(names: Sequence[str], answers: tf.Tensor) -> tf.Tensor:
    """Repeat names in a row for each answer, since every served output has the batch first."""
    return tf.tile(tf.constant([names]), (tf.shape(answers)[0], 1))
