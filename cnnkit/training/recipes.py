"""Finding a model's recipe, and turning its names into augmentations."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cnnkit import augment, models
from cnnkit.data import Split
from cnnkit.errors import CnnkitError, choose, require_at_least
from cnnkit.recipe import Recipe, Stage
from cnnkit.spec import AudioInput, ImageInput

_OWN_MODEL = Recipe((Stage(20, 64, 1e-3, augment={"crop": {}, "flip": {}}),))
_NUMBER_WORDS = {"zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"}


def resolve(
    recipe: str | Recipe,
    network: str | None,
    pretrained: bool,
    epochs: int | None = None,
    batch_size: int | None = None,
) -> Recipe:
    """Return the recipe to run. `epochs` is its last stage's; `batch_size` is every stage's."""
    if isinstance(recipe, str):
        recipes = {"fast": _OWN_MODEL}
        if network is not None:
            family = models.info(network)
            recipes = dict(family.recipes)
            if pretrained:
                last = recipes["fast"].stages[-1]
                tuning = replace(
                    last, epochs=5, learning_rate=np.min(last.learning_rate).item() / 4
                )
                recipes["head"] = Recipe((family.head,))
                recipes["finetune"] = Recipe((family.head, family.tuning or tuning))
                recipes["fast"] = recipes[family.transfer]
            elif recipe in ("head", "finetune"):
                raise CnnkitError(
                    f"The recipe {recipe!r} starts from trained `weights`; give some."
                )
        recipe = choose("recipe", recipe, recipes)
    stages = list(recipe.stages)
    if epochs is not None:
        stages[-1] = replace(stages[-1], epochs=epochs)
    if batch_size is not None:
        stages = [replace(stage, batch_size=batch_size, least_steps=1) for stage in stages]
    for stage in stages:
        require_at_least("epochs", stage.epochs, 1)
        require_at_least("batch_size", stage.batch_size, 1)
    return replace(recipe, stages=tuple(stages))


def are_symbols(class_names: Sequence[str]) -> bool:
    """Say whether the classes may be digits or letters, whose mirror images are other things."""
    endings = [re.split(r"[\s_\-]+", name.strip().lower())[-1] for name in class_names]
    symbols = sum(len(end) == 1 or end.isdecimal() or end in _NUMBER_WORDS for end in endings)
    return 2 * symbols >= len(class_names)


def augmentations(stage: Stage, train: Split, taken: Any) -> list[augment.Augmentation]:
    """Build a stage's augmentations, without those that would harm this data."""

    def crop(**given: Any) -> augment.Augmentation:
        padding = min(taken.crop) // 8 if taken.canvas == taken.shape else 0
        return augment.RandomCrop(taken.crop, **{"padding": padding} | given)

    makers: dict[str, Callable[..., augment.Augmentation]] = {
        "crop": crop,
        "flip": augment.RandomFlip,
        "pca_color": lambda **given: augment.PCAColor.fit(train.prepared(taken), **given),
        "affine": augment.RandomAffine,
        "elastic": augment.RandomElastic,
    }
    if stage.augment and not isinstance(taken, ImageInput | AudioInput):
        raise CnnkitError(f"A recipe's `augment` is for pictures and sounds, not {taken.kind}.")
    unsuited = {
        "flip": are_symbols(train.class_names) and train.masks is None,
        "pca_color": taken.shape[-1] != 3,
    }
    unsuited["flip"] &= not stage.augment.get("flip", {}).get("always")
    return [
        choose("augmentation", name, makers)(
            **{k: v for k, v in arguments.items() if k != "always"}
        )
        for name, arguments in stage.augment.items()
        if not unsuited.get(name)
    ]
