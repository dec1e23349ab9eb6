"""What the registry knows of each network, and the steps that every builder shares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import keras

from cnnkit.errors import CnnkitError
from cnnkit.models import provenance, storage
from cnnkit.models.model import Model
from cnnkit.recipe import Recipe, Stage
from cnnkit.spec import Classes, Input, Map, Output, Spec, Vector

Weights = str | Path | None


@dataclass(frozen=True)
class Family:
    """A network, its source and its recipes.

    Attributes:
        parameters: The trainable weights of the builder's default network.
        assumptions: What we chose where the paper is silent, or where we depart from it.
        head: The first stage of transfer learning, which trains the top on stored features.
        tuning: The second stage, if it is not the `fast` recipe at a lower rate.
        transfer: The recipe that `fast` stands for when the model starts from trained weights.
        pretrained: Loaders of trained weights, by the name that `weights=` takes.
        output: Gives the top's output, from `classes` and whether it ends in a softmax.
        forms: The input of each `form` that the builder takes.
        stride: An input's sides change by multiples of this, or its layers would miss an edge.
        least_side: How far a side may shrink to take the data's proportions, if at all.
    """

    name: str
    builder: Callable[..., Model]
    year: int
    source: str
    input: Input
    parameters: int
    assumptions: tuple[str, ...]
    recipes: Mapping[str, Recipe]
    head: Stage
    tuning: Stage | None = None
    transfer: str = "finetune"
    pretrained: Mapping[str, Callable[[Model], None]] = field(default_factory=dict)
    output: Callable[[Any, bool], Output] = Classes.of
    forms: Mapping[str, Input] = field(default_factory=dict)
    stride: int = 4
    least_side: int | None = None

    def assemble(
        self,
        body: Callable[[Any], Any],
        top: Callable[[Any, Any], Any],
        classes: Any,
        input_shape: Any,
        weights: Weights,
        include_top: bool,
        classifier_activation: str | None,
        options: Mapping[str, Any] | None = None,
    ) -> Model:
        """Join a builder's layers into a model with its spec and weights."""
        if classifier_activation not in ("softmax", None):
            raise CnnkitError(
                f"`classifier_activation` must be 'softmax' or None; got {classifier_activation!r}."
            )
        stored = self._stored(weights)
        if stored is not None and input_shape is None and stored.spec.network == self.name:
            input_shape = storage.builder_arguments(stored.spec).get("input_shape")
        taken = self.input.reshaped(input_shape)
        softmax = classifier_activation is not None
        output = self.output(classes, softmax) if include_top else Vector()

        def connected(taken: Input) -> tuple[Any, Any]:
            inputs = keras.Input(taken.shape, dtype=taken.dtype, name=taken.kind)
            if 0 in (x := body(inputs)).shape:
                raise ValueError("No pixels are left.")
            return inputs, top(x, output) if include_top else x

        try:
            inputs, x = connected(taken)
        except ValueError as error:
            if taken == self.input or isinstance(error, CnnkitError):
                raise
            connected(self.input)  # If this fails too, the fault is in another argument.
            raise CnnkitError(
                f"`input_shape` {taken.shape} is too small for {self.name}, whose own is "
                f"{self.input.shape}."
            ) from error
        if softmax and isinstance(output, Map):
            x = keras.layers.Softmax((1, 2), dtype="float32", name="probabilities")(x)
        elif softmax and isinstance(output, Classes):
            x = keras.layers.Activation("softmax", dtype="float32", name="probabilities")(x)
        spec = Spec(taken, output, self.name, options=options or {})
        model = Model(inputs, x, name=self.name, spec=spec)
        model.random_start = frozenset(map(provenance.weight_digest, model.weights))
        if stored is not None:
            storage.transfer_weights(stored, model)
        elif weights is not None:
            self.pretrained[str(weights)](model)
        model.spec = replace(model.spec, pretrained=weights is not None)
        return model

    def _stored(self, weights: Weights) -> Model | None:
        """Return the model that `weights` is the path of, if it is a path."""
        if weights is None or str(weights) in self.pretrained:
            return None
        if not Path(weights).expanduser().exists():
            choices = [*map(repr, self.pretrained), "a run folder", "a .keras file"]
            raise CnnkitError(
                f"No weights {str(weights)!r} for {self.name}. Give {', '.join(choices[:-1])} or "
                f"{choices[-1]}."
            )
        return storage.load(weights)


def scores(x: Any, factor: float = 1.0) -> Any:
    """Add the layer that recipes train: float32, and the largest value wins."""
    return keras.layers.Rescaling(factor, dtype="float32", name="scores")(x)
