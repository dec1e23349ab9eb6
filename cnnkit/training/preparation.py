"""Making a model and its recipe ready for a set of data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from cnnkit import models
from cnnkit.data import Data
from cnnkit.data.examples import Examples
from cnnkit.errors import CnnkitError
from cnnkit.models import storage
from cnnkit.models.family import Family
from cnnkit.models.model import Model, spec_of
from cnnkit.recipe import Recipe
from cnnkit.spec import Classes, ImageInput, Input, Spec
from cnnkit.training import calibration, evaluation, methods, trainer
from cnnkit.training.adaptation import adapt, arguments_for


def picture_input(family: Family, recipe: Recipe, examples: Examples) -> ImageInput | None:
    """Return the input of a new network of pictures, unless decoding them must decide it."""
    own = family.forms.get(recipe.build.get("form", ""), family.input)
    if not isinstance(own, ImageInput) or own.framing == "stretch" or examples.kind != "image":
        return None
    if "input_shape" in recipe.build:
        own = own.reshaped(recipe.build["input_shape"])
    elif recipe.whole_pictures:
        own = own.in_proportion(examples.proportions(), family.stride, family.least_side)
    return own.whole() if recipe.whole_pictures else own


def framed(spec: Spec, recipe: Recipe) -> Input:
    """Return the input with which a model that exists is trained."""
    image = spec.input
    if not isinstance(image, ImageInput):
        return image
    if image.framing == "digit":  # Cropping each picture to its ink would harm other data.
        image = replace(image, framing="centre")
    has_chosen_crops = spec.network is None and image.canvas != image.shape
    return image.whole() if recipe.whole_pictures and not has_chosen_crops else image


def is_stored(family: Family, weights: Any) -> bool:
    """Say whether `weights` is the path of a run or a model, and not a name."""
    if weights is None or str(weights) in family.pretrained:
        return False
    return Path(weights).expanduser().exists()


def build(name: str, data: Data, recipe: Recipe, weights: Any, vectors: Any, seed: int) -> Model:
    family = models.info(name)
    if vectors is not None and (family.input.kind != "text" or weights is not None):
        raise CnnkitError("`vectors` are for a new textcnn, which has no `weights` yet.")
    if weights is None:
        arguments = {**arguments_for(family.input, data.train), **recipe.build}
        arguments |= {} if vectors is None else {"vectors": vectors}
        if image := picture_input(family, recipe, data.train.examples):
            arguments["input_shape"] = image.shape
    elif is_stored(family, weights):
        theirs = storage.spec_in(weights)
        as_trained = storage.builder_arguments(theirs) if theirs.network == name else {}
        arguments = {**as_trained, "weights": weights}
    else:
        arguments = {"weights": weights}
    with trainer.seeded(seed):
        model = family.builder(
            None if data.train.vectors is not None else data.class_names, **arguments
        )
    model.spec = replace(model.spec, input=framed(model.spec, recipe))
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


def suit(model: Model, data: Data, recipe: Recipe) -> None:
    _take_class_names(model, data)
    model.spec = replace(model.spec, input=framed(model.spec, recipe))
    calibration.set_temperature(model, 1.0)  # It belongs to the weights that it was fitted for.
    if not isinstance(model.spec.input, ImageInput):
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
