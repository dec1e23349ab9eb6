"""What the registry knows of each network, and the steps that every builder shares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import dropwhile
from pathlib import Path
from typing import Any

import keras

from cnnkit.errors import CnnkitError
from cnnkit.inputs import Input
from cnnkit.models import parts, provenance, storage, trained_weights, variation
from cnnkit.models.model import Model
from cnnkit.models.trained_weights import TrainedWeights
from cnnkit.recipe import Recipe, Stage
from cnnkit.spec import Spec
from cnnkit.tasks import Classes, Task, Vector

type Weights = str | Path | None


@dataclass(frozen=True)
class Family:
    """A network, its source and its recipes.

    Attributes:
        parameters: The trainable weights of the builder's default network.
        assumptions: What we chose where the paper is silent, or where we depart from it.
        head: The first stage of transfer learning, which trains the top on stored features.
        tuning: The second stage, if it is not the `fast` recipe at a lower rate.
        transfer: The recipe that `fast` stands for when the model starts from trained weights.
            "auto" is `finetune`, with the second stage only if it pays.
        pretrained: Trained weights, by the name that `weights=` takes.
        tasks: Those for which the paper's own head serves. The first is the default.
        serves_features: Whether its exports give the backbone's features with every answer.
        forms: The input of each `form` that the builder takes, or of None if it is given classes.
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
    pretrained: Mapping[str, TrainedWeights] = field(default_factory=dict)
    tasks: tuple[type[Task], ...] = (Classes,)
    serves_features: bool = False
    forms: Mapping[Any, Input] = field(default_factory=dict)
    stride: int = 4
    least_side: int | None = None

    def task_for(self, classes: Any, softmax: bool = True) -> Task:
        """Read a builder's `classes`: a count, names, or a task."""
        if isinstance(classes, Task) and self.tasks[0].is_labelled:
            return classes.with_activation(softmax)
        return self.tasks[-1 if classes is None else 0].of(classes, softmax)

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
        input_spec = self.input.reshaped(input_shape)
        task = (
            self.task_for(classes, classifier_activation is not None) if include_top else Vector()
        )

        def connected(input_spec: Input) -> tuple[Any, Any]:
            inputs = keras.Input(input_spec.shape, dtype=input_spec.dtype, name=input_spec.kind)
            if 0 in (x := body(inputs)).shape:
                raise ValueError("No pixels are left.")
            if not include_top:
                return inputs, x
            if type(task) in self.tasks:
                return inputs, task.activated(top(x, task))
            # Another task's head takes the place of the paper's.
            layers = keras.Model(inputs, top(x, self.tasks[0].of(2))).layers
            backbone = dropwhile(lambda x: not x.weights, layers[: parts.head_start(layers)])
            return inputs, parts.with_head([x.output for x in backbone], task, input_spec.shape)

        try:
            inputs, outputs = connected(input_spec)
        except ValueError as error:
            if input_spec == self.input or isinstance(error, CnnkitError):
                raise
            connected(self.input)  # If this fails too, the fault is in another argument.
            raise CnnkitError(
                f"`input_shape` {input_spec.shape} is too small for {self.name}, whose own is "
                f"{self.input.shape}."
            ) from error
        spec = Spec(
            task.framed(input_spec),
            task,
            self.name,
            pretrained=weights is not None,
            options=options or {},
            serves_features=self.serves_features and include_top,
        )
        model = Model(inputs, outputs, name=self.name, spec=spec)
        model.random_start = frozenset(map(provenance.weight_digest, model.weights))
        if stored is not None:
            model = variation.varied_like(stored.spec, model)
            storage.transfer_weights(stored, model)
        elif weights is not None:
            trained_weights.load(self.pretrained[str(weights)], model)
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
