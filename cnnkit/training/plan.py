"""Saying what a run will do, before it does it."""

from collections.abc import Iterator

from cnnkit import backend
from cnnkit.data import Data
from cnnkit.models.model import Model
from cnnkit.recipe import Recipe, Stage
from cnnkit.training import distribution, methods


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _device(model: Model) -> str:
    if (replicas := distribution.replicas(model)) > 1:
        return f"{replicas} devices"
    device = "the GPU" if backend.uses_gpu() else "the CPU"
    return device if backend.is_tensorflow() else f"{device} with {backend.name()}"


def _stage(stage: Stage, examples: int) -> str:
    if methods.of(stage).is_solved:
        return "a ridge head on features that are computed once"
    method = stage.optimizer if "optimizer" in methods.of(stage).reads else stage.method
    parts = [
        f"{_count(stage.epochs, 'epoch')} of {method.replace('_', ' ')}",
        f"in batches of {stage.batch_size_for(examples)}",
    ]
    parts += [f"from layer {stage.train_from}"] if stage.train_from else []
    parts.append(f"with {', '.join(stage.augment) or 'no augmentation'}")
    return ", ".join(parts) + ", if it pays" * stage.if_it_pays


def in_words(model: Model, data: Data, recipe: Recipe, no_flips: str) -> Iterator[str]:
    spec = model.spec
    changes = "".join(f" with {name}={value}" for name, value in spec.variations.items())
    sizes = [f"{len(split):,} {name}" for name, split in data.splits.items()]
    yield f"Training {model.name}{changes} on {_device(model)}, to give {spec.output.description}."
    if advice := backend.unused_gpu():
        yield advice
    yield f"{spec.input.noun.capitalize()}: {', '.join(sizes)}."
    for reason, names in data.left_out.items():
        yield f"Left out the {reason}: {len(names):,}, such as {names[0]}."
    yield f"Input: {spec.input.in_words()}."
    for number, stage in enumerate(recipe.stages, 1):
        yield f"Stage {number}: {_stage(stage, len(data.train))}."
    if no_flips:
        yield f"No flips, since {no_flips}. `--flip` forces them."
