"""What the tasks share whose outputs are probabilities of named classes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import keras
import numpy as np
from keras import ops
from natsort import natsorted, ns

from cnnkit import private
from cnnkit.errors import CnnkitError
from cnnkit.optional import tf
from cnnkit.tasks.base import Task
from cnnkit.tasks.spellings import spelling_key

if TYPE_CHECKING:
    from cnnkit.data import Split

# Scores are read back from probabilities at this temperature, at which none rounds to 0 or 1.
READING_TEMPERATURE = 16.0
_LEAST_TEMPERATURE, _MOST_TEMPERATURE = 1 / 16, 256.0
# Classes are balanced if the commonest has this many times the examples of the rarest.
UNEVEN = 1.5
# Beyond this, a few examples of a class would draw in many of the others'.
_GREATEST_RARITY = 50
_MOST_CALIBRATED_VALUES = 1 << 22


def _some(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")


def in_natural_order(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(natsorted(sorted(set(names)), alg=ns.IGNORECASE))


def places_among(names: Sequence[str], wanted: Iterable[str]) -> dict[str, int]:
    """Find each wanted class, or give it -1. Case counts only for single letters, and for ties."""
    folded = {spelling_key(name): place for place, name in enumerate(names)}
    exact = {name: place for place, name in enumerate(names)}
    return {name: exact.get(name, folded.get(spelling_key(name), -1)) for name in wanted}


def rarities(counts: np.ndarray) -> np.ndarray:
    """Return how many times commoner than each class the commonest is."""
    return np.minimum(counts.max() / counts.clip(1), _GREATEST_RARITY)


def best_temperature(scores: np.ndarray, labels: np.ndarray) -> float:
    """Return the temperature with the least cross-entropy (Guo et al. 2017).

    As in Platt's method, n labels are smoothed by one error in n + 2. A few examples that are all
    right could otherwise make every answer certain.
    """
    scores = scores - scores.max(1, keepdims=True)
    true = scores[np.arange(len(labels)), labels]
    others = (scores.sum(1) - true) / (scores.shape[1] - 1)
    wanted = (true + (others - true) / (len(labels) + 2)).mean()
    low, high = _LEAST_TEMPERATURE, _MOST_TEMPERATURE
    # At the minimum, the mean score under the softmax is that under the labels.
    for _ in range(16):
        middle = (low * high) ** 0.5
        odds = np.exp(scores / middle)
        too_sure = ((odds * scores).sum(1) / odds.sum(1)).mean() > wanted
        low, high = (middle, high) if too_sure else (low, middle)
    return float(f"{middle:.3g}")


@dataclass(frozen=True)
class NamedClasses(Task):
    """Probabilities, one for each name.

    Attributes:
        names: In the order of the model's outputs.
        named: False if only a count was given, and `names` just numbers the outputs.
        probabilities: False if the model gives scores, with no activation.
        temperature: Divides the scores before the activation. Training fits it on the validation
            split, so that a probability of 0.9 is right nine times in ten.
        offsets: Added to each class's score after that, to make up for uneven training data.
    """

    activation: ClassVar[str] = "softmax"
    fewest: ClassVar[int] = 2

    names: tuple[str, ...]
    named: bool = True
    probabilities: bool = True
    temperature: float = 1.0
    offsets: tuple[float, ...] = ()

    @classmethod
    def of(cls, classes: Any, probabilities: bool = True) -> Self:
        if isinstance(classes, Integral):
            names = tuple(map(str, range(classes)))
        elif isinstance(classes, Iterable) and not isinstance(classes, str):
            names = tuple(map(str, classes))
        else:
            names = ()
        if len(names) < cls.fewest:
            least = "two or more" if cls.fewest == 2 else "one or more"
            raise CnnkitError(
                f"`classes` must be a count or a list of names, {least}; got {classes!r}."
            )
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise CnnkitError(f"`classes` has {name!r} {count} times; each name must differ.")
        return cls(names, not isinstance(classes, Integral), probabilities)

    def with_classes(self) -> Self:
        return self

    def shortfall(self) -> str | None:
        if len(self.names) >= self.fewest:
            return None
        found = f"the one class {self.names[0]!r}" if self.names else "no class"
        return (
            f"has {found}, and a classifier needs two. Give the folder that has a subfolder for "
            "each class."
        )

    def counts(self, targets: np.ndarray, among: np.ndarray) -> dict[str, int]:
        return dict(zip(self.names, targets.sum(0).tolist(), strict=True))

    @property
    def ends_in_scores(self) -> bool:
        return not self.probabilities

    def with_activation(self, wanted: bool) -> Self:
        return replace(self, probabilities=wanted)

    def fits(self, shape: Sequence[Any], activation: str | None) -> bool:
        return super().fits(shape, None)

    def after_own_head(self, outputs: Any, activation: str | None) -> Any:
        if activation in {"softmax", "sigmoid"} - {self.activation}:
            raise CnnkitError(
                f"The model ends in a {activation} for each class. For {self.description}, end it "
                f"in a {self.activation} or in logits."
            )
        return outputs if activation == self.activation else super().after_own_head(outputs, None)

    def activated(self, scores: Any) -> Any:
        last = keras.layers.Activation(self.activation, dtype="float32", name="probabilities")
        return last(scores) if self.probabilities else scores

    def _scores_of(self, probabilities: Any) -> Any:
        return ops.log(ops.maximum(probabilities, 1e-37))

    def scores_behind(self, probabilities: Any) -> Any:
        """Undo the activation. Where Keras has kept the scores, nothing is lost to rounding."""
        scores = private.logits_behind(probabilities)
        if scores is None:
            return self._scores_of(ops.cast(probabilities, "float32"))
        return ops.cast(scores, "float32")

    def _tempered(self, scores: Any) -> Any:
        scores = scores / self.temperature
        if self.offsets:
            scores = ops.add(scores, np.array(self.offsets, "float32"))
        return keras.activations.get(self.activation)(scores)

    def from_scores(self, scores: np.ndarray) -> np.ndarray:
        return ops.convert_to_numpy(self._tempered(scores))

    def with_offsets(self, counts: np.ndarray, strength: float) -> Self:
        """Take each class's share out of its odds (Menon et al. 2021), if the shares are uneven."""
        rarity = np.where(counts > 0, rarities(counts), 1)
        if rarity.max() < UNEVEN:
            return self
        return replace(self, offsets=tuple((strength * np.log(rarity)).round(3).tolist()))

    def finished(self, outputs: Any) -> Any:
        if (self.temperature == 1 and not self.offsets) or not self.probabilities:
            return outputs
        return self._tempered(self.scores_behind(outputs))

    def answers(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs if self.probabilities else self._tempered(outputs)

    def inherited(self, trained: Task) -> Task | None:
        if not (isinstance(trained, NamedClasses) and trained.kind == self.kind):
            return None
        fits = trained.names == self.names or (not self.named and trained.units == self.units)
        named = self.named or trained.named
        return replace(trained, probabilities=self.probabilities, named=named) if fits else None

    def adapted(self, split: Split) -> Self:
        """Let a model that was built with a count of classes learn what they are called."""
        self.require_like(split)
        if self.named or set(split.class_names) <= set(self.names):
            return self
        if len(self.names) != len(split.class_names):
            raise self._wrong_count(split)
        return replace(self, names=split.task.names, named=True)

    def _wrong_count(self, split: Split) -> CnnkitError:
        return CnnkitError(
            f"The data has {len(split.class_names)} classes and the model {len(self.names)}. "
            "Build it with `classes=data.task`."
        )

    def numbering(self, split: Split, needed: Iterable[int]) -> np.ndarray:
        """Return our number for each of a split's classes: by name, or by place if we have none."""
        self.require_like(split)
        theirs = split.task.names
        places = places_among(self.names, theirs)
        if not self.named and -1 in places.values():
            if len(theirs) > len(self.names):
                raise self._wrong_count(split)
            return np.arange(len(theirs), dtype="int32")
        if unknown := [theirs[number] for number in needed if places[theirs[number]] < 0]:
            raise CnnkitError(
                f"The model does not know the data's classes {_some(unknown)}. "
                f"Its own are {_some(self.names)}."
            )
        return np.array([places[name] for name in theirs], "int32")

    def uncalibrated(self) -> Self:
        return replace(self, temperature=1.0, offsets=())

    @property
    def most_calibrated(self) -> int:
        """How many answers a temperature is fitted on."""
        return max(_MOST_CALIBRATED_VALUES // self.units, 1000)

    def with_best_temperature(self, labels: np.ndarray, read: np.ndarray) -> Self:
        """Take probabilities that were `read` at the reading temperature."""
        scores = READING_TEMPERATURE * np.log(read.clip(1e-37))
        return replace(self, temperature=best_temperature(scores, labels) if len(labels) else 1.0)
