"""Finding a model's recipe, and turning its names into augmentations."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cnnkit import augment, models
from cnnkit.data import Split
from cnnkit.errors import CnnkitError, choose, require_at_least
from cnnkit.inputs import Input
from cnnkit.models.family import Family
from cnnkit.models.model import Model, spec_of
from cnnkit.recipe import WARP_AND_FLIP, Recipe, Stage
from cnnkit.spec import Spec
from cnnkit.training import methods, mirroring

_HEAD = Stage(epochs=40, batch_size=32, learning_rate=3e-3, train_from="head")
_TUNING = Stage(
    epochs=5, batch_size=32, learning_rate=1e-4, augment=WARP_AND_FLIP, keep_statistics=True
)
_FROM_SCRATCH = Stage(epochs=20, batch_size=64, learning_rate=1e-3, augment=WARP_AND_FLIP)


def _of_own_network(spec: Spec) -> dict[str, Recipe]:
    stages = {"fast": (_HEAD, _TUNING) if spec.pretrained else (_FROM_SCRATCH,)}
    if spec.parts.head:
        stages |= {"head": (_HEAD,), "finetune": (_HEAD, _TUNING)}
    return {name: Recipe(own, whole_pictures=True) for name, own in stages.items()}


def _of_family(family: Family, pretrained: bool) -> dict[str, Recipe]:
    recipes, fast = dict(family.recipes), family.recipes["fast"]
    if pretrained:
        last = fast.stages[-1]
        gentle = replace(last, epochs=5, learning_rate=np.min(last.learning_rate).item() / 4)
        stages = (family.head, family.tuning or gentle)
        recipes["head"] = Recipe(stages[:1], whole_pictures=fast.whole_pictures)
        recipes["finetune"] = Recipe(stages, whole_pictures=fast.whole_pictures)
        if_it_pays = (stages[0], replace(stages[1], if_it_pays=True))
        chosen = recipes | {"auto": Recipe(if_it_pays, whole_pictures=fast.whole_pictures)}
        recipes["fast"] = chosen[family.transfer]
    return recipes


def resolve(
    recipe: str | Recipe, spec: Spec, epochs: int | None = None, batch_size: int | None = None
) -> Recipe:
    """Return the recipe to run. `epochs` is its last stage's; `batch_size` is every stage's."""
    if isinstance(recipe, str):
        if spec.network is None:
            recipes = _of_own_network(spec)
        elif recipe in ("head", "finetune") and not spec.pretrained:
            raise CnnkitError(f"The recipe {recipe!r} starts from trained `weights`; give some.")
        else:
            recipes = _of_family(models.info(spec.network), spec.pretrained)
        recipe = choose("recipe", recipe, recipes)
    return with_sizes(recipe, epochs, batch_size)


def without_unread(recipe: Recipe, spec: Spec) -> Recipe:
    """Leave out the settings that would have no effect on this model."""
    stages = []
    for stage in recipe.stages:
        steps = {k: v for k, v in stage.augment.items() if k != "pca_color" or _has_colour(spec)}
        stages.append(replace(replace(stage, augment=steps), **methods.unread(stage, spec)))
    return replace(recipe, stages=tuple(stages))


def _has_colour(spec: Spec) -> bool:
    return spec.input.shape[-1] == 3


def for_model(recipe: Recipe, model: Model) -> Recipe:
    """Suit a named recipe, which was written for the paper's task and layers, to a model's own."""
    spec, stages = spec_of(model), []
    layers, unsafe = {layer.name for layer in model.layers}, spec.output.unsafe_augmentations
    has_papers_task = not spec.network or type(spec.output) in models.info(spec.network).tasks
    for stage in recipe.stages:
        if methods.of(stage).is_solved and not spec.output.suits_ridge:
            stage = _HEAD
        if not has_papers_task and spec.parts.head:
            stage = replace(stage, **methods.of(stage).in_place_of_it)
        if stage.train_from and stage.train_from not in layers and spec.parts.head:
            stage = replace(stage, train_from=spec.parts.head)
        steps = {name: given for name, given in stage.augment.items() if name not in unsafe}
        stages.append(replace(stage, augment=steps))
    return without_unread(replace(recipe, stages=tuple(stages)), spec)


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


def keeping_flips(recipe: Recipe, keep: Callable[[Mapping[str, Any]], object]) -> Recipe:
    """Leave out each flip whose arguments `keep` refuses."""
    stages = (
        replace(stage, augment={k: v for k, v in stage.augment.items() if k != "flip" or keep(v)})
        for stage in recipe.stages
    )
    return replace(recipe, stages=tuple(stages))


def settle_flips(
    recipe: Recipe, train: Split, input_spec: Input, flip: bool | None
) -> tuple[Recipe, str]:
    """Return the recipe with the flips that will be made, and why any were left out."""
    if flip:
        suited = [s.train_from is None and s.train_to is None for s in recipe.stages]
        if not (input_spec.as_image() and any(suited)):
            raise CnnkitError("`flip` needs a stage that trains on pictures; this recipe has none.")
        stages = (
            replace(stage, augment={**stage.augment, "flip": {}}) if takes_pictures else stage
            for stage, takes_pictures in zip(recipe.stages, suited, strict=True)
        )
        return replace(recipe, stages=tuple(stages)), ""
    flips = [stage.augment["flip"] for stage in recipe.stages if "flip" in stage.augment]
    if flip is False:
        return keeping_flips(recipe, lambda _: False), ""
    if not (image := input_spec.as_image()) or all(given.get("always") for given in flips):
        return recipe, ""
    verdict = mirroring.judge(train, image)
    if verdict == "harmful":
        settled = keeping_flips(recipe, lambda given: given.get("always"))
        return settled, "the pictures of a class face one way"
    settled = keeping_flips(recipe, lambda given: verdict == "safe" or not given.get("if_safe"))
    return settled, "" if settled == recipe else "the pictures do not show that mirroring is safe"


def augmentations(stage: Stage, train: Split, spec: Spec) -> list[augment.Augmentation]:
    stored = spec.input.stored
    has_margin = stored.canvas != stored.shape

    def crop(**given: Any) -> augment.Augmentation:
        padding = 0 if has_margin else min(stored.crop) // 8
        return augment.RandomCrop(stored.crop, **{"padding": padding} | given)

    def pca_color(**given: Any) -> augment.Augmentation:
        if stored.shape[-1] != 3:
            raise CnnkitError("The augmentation `pca_color` needs pictures in colour.")
        return augment.PCAColor.fit(train.prepared(stored), **given)

    makers: dict[str, Callable[..., augment.Augmentation]] = {
        "crop": crop,
        # A picture that keeps a margin is moved by cropping it.
        "warp": (lambda **_: crop()) if has_margin else augment.RandomWarp,
        "flip": lambda **_: augment.RandomFlip(),
        "pca_color": pca_color,
        "affine": augment.RandomAffine,
        "elastic": augment.RandomElastic,
    }
    return [choose("augmentation", name, makers)(**given) for name, given in stage.augment.items()]
