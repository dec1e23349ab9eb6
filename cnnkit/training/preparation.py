"""Making a model and its recipe ready for a set of data."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cnnkit import models
from cnnkit.data import Data
from cnnkit.data.examples import Examples
from cnnkit.errors import CnnkitError
from cnnkit.inputs import Input
from cnnkit.models import storage, variation
from cnnkit.models.family import Family
from cnnkit.models.model import Model, spec_of
from cnnkit.recipe import Recipe
from cnnkit.spec import Spec
from cnnkit.training import methods, trainer
from cnnkit.training.adaptation import adapt


def picture_input(family: Family, recipe: Recipe, examples: Examples) -> Input | None:
    """Return the input of a new network of pictures, unless decoding them must decide it."""
    own = family.forms.get(recipe.build.get("form"), family.input).as_image()
    if own is None or own.framing == "stretch" or examples.kind != own.kind:
        return None
    if "input_shape" in recipe.build:
        own = own.reshaped(recipe.build["input_shape"])
    elif recipe.whole_pictures:
        own = own.in_proportion(examples.proportions(), family.stride, family.least_side)
    return own.for_training(recipe.whole_pictures)


def training_input(spec: Spec, recipe: Recipe) -> Input:
    """Return the input with which a model that exists is trained."""
    has_chosen_crops = spec.network is None and spec.input.canvas != spec.input.shape
    return spec.input.for_training(recipe.whole_pictures and not has_chosen_crops)


def is_stored(family: Family, weights: Any) -> bool:
    """Say whether `weights` is the path of a run or a model, and not a name."""
    if weights is None or str(weights) in family.pretrained:
        return False
    return Path(weights).expanduser().exists()


def build(
    name: str,
    data: Data,
    recipe: Recipe,
    start: Mapping[str, Any],
    changes: Mapping[str, Any],
    seed: int,
) -> Model:
    """Build a network for the data. `start` has the builder's `weights` or `vectors`, if any."""
    family, weights = models.info(name), start.get("weights")
    data.train.examples.require(family.input.kind)
    arguments: dict[str, Any] = {}
    if weights is None:
        arguments = family.input.builder_arguments(data.train) | dict(recipe.build)
        if image := picture_input(family, recipe, data.train.examples):
            arguments["input_shape"] = image.shape
    elif is_stored(family, weights) and (theirs := storage.spec_in(weights)).network == name:
        arguments = storage.builder_arguments(theirs)
    if "vectors" in start and (weights or "vocabulary" not in arguments):
        raise CnnkitError("`vectors` are for a new textcnn, which has no `weights` yet.")
    with trainer.seeded(seed):
        model = family.builder(data.task if data.task.units else None, **arguments | dict(start))
        if changes:
            model = variation.vary(model, **variation.arguments_of(changes))
    model.spec = replace(model.spec, input=training_input(model.spec, recipe))
    if recipe.scaling and weights is None:
        adapt(model, data.train, recipe.scaling)
    return model


def suit(model: Model, data: Data, recipe: Recipe) -> None:
    spec = spec_of(model)
    data.train.examples.require(spec.input.kind)
    ranged = training_input(spec, recipe).with_range_of(data.train.examples)
    model.spec = replace(
        spec,
        input=ranged.adapted(data.train, spec.options),
        # A temperature belongs to the weights that it was fitted for.
        output=spec.output.adapted(data.train).uncalibrated(),
        columns=dict(data.columns),
    )


def runnable_stages(recipe: Recipe, model: Model, data: Data) -> Recipe:
    """Leave out the stages that need targets, if the data has none for this model."""
    if spec_of(model).output.has_targets(data.train):
        return recipe
    if not (stages := tuple(s for s in recipe.stages if not methods.of(s).supervised)):
        raise CnnkitError(
            "This model gives features, not classes. Build it with `classes` and "
            "`include_top=True`, or give the splits targets with `with_vectors`."
        )
    return replace(recipe, stages=stages)
