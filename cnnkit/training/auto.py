"""Choosing a network, its weights and its recipe for some data."""

from dataclasses import dataclass, replace

import numpy as np

from cnnkit import models
from cnnkit.data import Data
from cnnkit.data.examples import Examples
from cnnkit.inputs import AudioInput, ImageInput, TextInput
from cnnkit.models import decoder
from cnnkit.models.model import Model
from cnnkit.recipe import Recipe
from cnnkit.tasks import Task

AUTO = "auto"
BACKBONE = "convnext_tiny"
SQUARE = ImageInput((224, 224, 3), (224, 224), "stretch")
_SMALL_SIDE = 64
# From this many small pictures on, they are enlarged less. It saves two thirds of the time.
_MANY, _SHAPE_FOR_MANY = 3000, (128, 128, 3)
# With this many small grey pictures, a small network learns more than ImageNet can give it.
_ENOUGH_FROM_SCRATCH = 8000


@dataclass(frozen=True)
class Choice:
    """A network by its name, which is built from scratch unless there is a `trained_input`."""

    network: str
    reason: str
    recipe: str | Recipe = "fast"
    trained_input: ImageInput | None = None


_BY_KIND = {
    TextInput.kind: Choice("textcnn", "the examples are sentences"),
    AudioInput.kind: Choice("musicnet", "the examples are sounds"),
}


def _are_small(examples: Examples) -> bool:
    return examples.longer_side(np.arange(len(examples))) <= _SMALL_SIDE


def backbone_input(examples: Examples) -> ImageInput:
    """Return an input that has all of each picture, in the pictures' proportions."""
    family = models.info(BACKBONE)
    are_many = len(examples) >= _MANY and _are_small(examples)
    square = SQUARE.reshaped(_SHAPE_FOR_MANY if are_many else None).with_range_of(examples)
    return square.in_proportion(examples.proportions(), family.stride, family.least_side)


def likely_input(examples: Examples) -> ImageInput | None:
    """Say how to prepare files while they are checked. Small ones are soon decoded again."""
    is_likely = examples.are_pictures and not _are_small(examples)
    return backbone_input(examples) if is_likely else None


def backbone(image: ImageInput = SQUARE, task: Task | int = 2) -> Model:
    model = models.convnext_tiny(task, image.shape, "imagenet", multiscale=True)
    model.spec = replace(model.spec, input=image)
    return model


def choose(data: Data) -> Choice:
    examples = data.train.examples
    if examples.kind in _BY_KIND:
        return _BY_KIND[examples.kind]
    reason = "features from ImageNet let it learn from few pictures"
    if not data.task.suits_ridge:
        return Choice(BACKBONE, reason, decoder.RECIPE, backbone_input(examples))
    if len(data.train) >= _ENOUGH_FROM_SCRATCH and _are_small(examples):
        pictures = data.train.sample(50).pixels()
        if all((picture == picture[..., :1]).all() for picture in pictures):
            return Choice("nin", "the pictures are small and grey, and there are many", "mnist")
    return Choice(BACKBONE, reason, trained_input=backbone_input(examples))
