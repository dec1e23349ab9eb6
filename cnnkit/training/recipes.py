"""Finding a model's recipe, and turning its names into augmentations."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cnnkit import augment, models
from cnnkit.data import Split
from cnnkit.errors import CnnkitError, choose, require_at_least
from cnnkit.recipe import WARP_AND_FLIP, Recipe, Stage
from cnnkit.spec import AudioInput, ImageInput, Input
from cnnkit.training import mirroring

_OWN_MODEL = Recipe((Stage(20, 64, 1e-3, augment=WARP_AND_FLIP),), whole_pictures=True)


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
                whole = recipes["fast"].whole_pictures
                stages = (family.head, family.tuning or tuning)
                recipes["head"] = Recipe(stages[:1], whole_pictures=whole)
                recipes["finetune"] = Recipe(stages, whole_pictures=whole)
                recipes["fast"] = recipes[family.transfer]
            elif recipe in ("head", "finetune"):
                raise CnnkitError(
                    f"The recipe {recipe!r} starts from trained `weights`; give some."
                )
        recipe = choose("recipe", recipe, recipes)
    return with_sizes(recipe, epochs, batch_size)


def with_sizes(recipe: Recipe, epochs: int | None, batch_size: int | None) -> Recipe:
    stages = list(recipe.stages)
    if epochs is not None:
        stages[-1] = replace(stages[-1], epochs=epochs)
    if batch_size is not None:
        stages = [replace(stage, batch_size=batch_size, least_steps=1) for stage in stages]
    for stage in stages:
        require_at_least("epochs", stage.epochs, 1)
        require_at_least("batch_size", stage.batch_size, 1)
    return replace(recipe, stages=tuple(stages))


def keeping_flips(plan: Recipe, keep: Callable[[Mapping[str, Any]], object]) -> Recipe:
    """Leave out each flip whose arguments `keep` refuses."""
    stages = (
        replace(stage, augment={k: v for k, v in stage.augment.items() if k != "flip" or keep(v)})
        for stage in plan.stages
    )
    return replace(plan, stages=tuple(stages))


def settle_flips(plan: Recipe, train: Split, taken: Input, flip: bool | None) -> tuple[Recipe, str]:
    """Return the recipe with the flips that will be made, and why any were left out."""
    if flip:
        suited = [s.train_from is None and s.train_to is None for s in plan.stages]
        if not (isinstance(taken, ImageInput) and any(suited)):
            raise CnnkitError("`flip` needs a stage that trains on pictures; this recipe has none.")
        stages = (
            replace(stage, augment={**stage.augment, "flip": {}}) if takes_pictures else stage
            for stage, takes_pictures in zip(plan.stages, suited, strict=True)
        )
        return replace(plan, stages=tuple(stages)), ""
    flips = [stage.augment["flip"] for stage in plan.stages if "flip" in stage.augment]
    if flip is False:
        return keeping_flips(plan, lambda _: False), ""
    if not isinstance(taken, ImageInput) or all(given.get("always") for given in flips):
        return plan, ""
    verdict = mirroring.judge(train, taken)
    if verdict == "harmful":
        settled = keeping_flips(plan, lambda given: given.get("always"))
        return settled, "the pictures of a class face one way"
    settled = keeping_flips(plan, lambda given: verdict == "safe" or not given.get("if_safe"))
    return settled, "" if settled == plan else "the pictures do not show that mirroring is safe"


def augmentations(stage: Stage, train: Split, taken: Any) -> list[augment.Augmentation]:
    """Build a stage's augmentations, without those that would harm this data."""

    def crop(**given: Any) -> augment.Augmentation:
        padding = min(taken.crop) // 8 if taken.canvas == taken.shape else 0
        return augment.RandomCrop(taken.crop, **{"padding": padding} | given)

    if not stage.augment:
        return []
    if not isinstance(taken, ImageInput | AudioInput):
        raise CnnkitError(f"A recipe's `augment` is for pictures and sounds, not {taken.kind}.")
    makers: dict[str, Callable[..., augment.Augmentation]] = {
        "crop": crop,
        # A picture that keeps a margin is moved by cropping it.
        "warp": augment.RandomWarp if taken.canvas == taken.shape else lambda **_: crop(),
        "flip": lambda **_: augment.RandomFlip(),
        "pca_color": lambda **given: augment.PCAColor.fit(train.prepared(taken), **given),
        "affine": augment.RandomAffine,
        "elastic": augment.RandomElastic,
    }
    return [
        choose("augmentation", name, makers)(**arguments)
        for name, arguments in stage.augment.items()
        if name != "pca_color" or taken.shape[-1] == 3
    ]
