"""Making a model and its recipe ready for a set of data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from cnnkit import models
from cnnkit.data import Data
from cnnkit.errors import CnnkitError
from cnnkit.models import storage
from cnnkit.models.model import Model, spec_of
from cnnkit.recipe import Recipe
from cnnkit.spec import Classes, ImageInput, TextInput
from cnnkit.training import evaluation, methods, trainer
from cnnkit.training.adaptation import adapt, arguments_for


def build(name: str, data: Data, recipe: Recipe, weights: Any, vectors: Any, seed: int) -> Model:
    family = models.info(name)
    if vectors is not None and (family.input.kind != "text" or weights is not None):
        raise CnnkitError("`vectors` are for a new textcnn, which has no `weights` yet.")
    if weights is None:
        arguments = {**arguments_for(family.input, data.train), **recipe.build}
        arguments |= {} if vectors is None else {"vectors": vectors}
    elif str(weights) not in family.pretrained and Path(weights).expanduser().exists():
        theirs = storage.load(weights).spec
        as_trained = storage.builder_arguments(theirs) if theirs.network == name else {}
        arguments = {**as_trained, "weights": weights}
    else:
        arguments = {"weights": weights}
    with trainer.seeded(seed):
        model = family.builder(
            None if data.train.vectors is not None else data.class_names, **arguments
        )
    if recipe.scaling and weights is None:
        adapt(model, data.train, recipe.scaling)
    return model


def _take_class_names(model: Model, data: Data) -> None:
    """Let a model that was built with a count of classes learn what they are called."""
    spec = spec_of(model)
    if not isinstance(spec.output, Classes):
        return
    if spec.classes.named or set(data.class_names) <= set(spec.classes.names):
        return
    if len(spec.classes.names) != len(data.class_names):
        raise CnnkitError(
            f"The data has {len(data.class_names)} classes and the model "
            f"{len(spec.classes.names)}. Build it with `classes=data.class_names`."
        )
    output = replace(spec.classes, names=tuple(data.class_names), named=True)
    model.spec = replace(spec, output=output)


def _without_digit_framing(model: Model) -> None:
    """The shipped digit model crops each picture to its ink, which would harm other data."""
    spec = spec_of(model)
    if isinstance(spec.input, ImageInput) and spec.input.framing == "digit":
        model.spec = replace(spec, input=replace(spec.input, framing="centre"))


def suit(model: Model, data: Data) -> None:
    _take_class_names(model, data)
    _without_digit_framing(model)
    if isinstance(spec_of(model).input, TextInput):
        adapt(model, data.train)


def possible(plan: Recipe, model: Model, data: Data) -> Recipe:
    """Leave out the stages that need targets, if there are neither classes nor vectors."""
    if (vectors := data.train.vectors) is not None and vectors.shape[1:] != model.output_shape[1:]:
        raise CnnkitError(
            f"The data's vectors have {vectors.shape[1]} values, and the model gives "
            f"{model.output_shape[1:]}."
        )
    if evaluation.has_targets(model, data.train):
        return plan
    if not (stages := tuple(s for s in plan.stages if not methods.needs_targets(s))):
        raise CnnkitError(
            "This model gives features, not classes. Build it with `classes` and "
            "`include_top=True`, or give the splits targets with `with_vectors`."
        )
    return replace(plan, stages=stages)
