"""Saying what a run will do, before it does it."""

from collections.abc import Iterator

import tensorflow as tf

from cnnkit.data import Data
from cnnkit.inputs.kinds import NOUNS
from cnnkit.models.model import Model
from cnnkit.recipe import Recipe, Stage
from cnnkit.spec import AudioInput, ImageInput, Input, TextInput


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _sides(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def _device(model: Model) -> str:
    if (replicas := model.distribute_strategy.num_replicas_in_sync) > 1:
        return f"{replicas} devices"
    return "the GPU" if tf.config.list_logical_devices("GPU") else "the CPU"


def _input(taken: Input) -> str:
    if isinstance(taken, TextInput):
        return f"whole sentences, with a vocabulary of {_count(len(taken.vocabulary), 'word')}"
    if isinstance(taken, AudioInput):
        return (
            f"stretches of {taken.samples / taken.sample_rate:.3g} s, at {taken.sample_rate:,} Hz"
        )
    if not isinstance(taken, ImageInput):
        return f"pairs of {_sides(taken.shape[:2])} patches, made from the pictures"
    is_whole = taken.padded or (taken.framing == "stretch" and taken.canvas == taken.shape)
    return f"{'all' if is_whole else 'the centre'} of each picture, at {_sides(taken.shape)}"


def _stage(stage: Stage, examples: int, is_grey: bool) -> str:
    method = stage.optimizer if stage.method == "backpropagation" else stage.method
    parts = [
        f"{_count(stage.epochs, 'epoch')} of {method.replace('_', ' ')}",
        f"in batches of {stage.batch_size_for(examples)}",
    ]
    if stage.train_from:
        return ", ".join([*parts, f"from layer {stage.train_from}", "with no augmentation"])
    steps = [name for name in stage.augment if not (is_grey and name == "pca_color")]
    return ", ".join([*parts, f"with {', '.join(steps) or 'no augmentation'}"])


def in_words(model: Model, data: Data, recipe: Recipe, no_flips: str) -> Iterator[str]:
    taken = model.spec.input
    sizes = [f"{len(split):,} {name}" for name, split in data.splits.items()]
    yield f"Training {model.name} on {_device(model)}."
    yield f"{NOUNS[taken.kind].capitalize()}: {', '.join(sizes)}."
    for reason, names in data.left_out.items():
        yield f"Left out {len(names):,} {reason}, such as {names[0]}."
    yield f"Input: {_input(taken)}."
    for number, stage in enumerate(recipe.stages, 1):
        yield f"Stage {number}: {_stage(stage, len(data.train), taken.shape[-1] != 3)}."
    if no_flips:
        yield f"No flips, since {no_flips}. `--flip` forces them."
