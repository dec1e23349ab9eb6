"""Measuring a model on examples with targets."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from cnnkit import progress
from cnnkit.data import Split
from cnnkit.errors import CnnkitError
from cnnkit.models import inference
from cnnkit.models.model import Model, spec_of
from cnnkit.optional import tf
from cnnkit.tasks.base import Answered
from cnnkit.tasks.figures import Result
from cnnkit.tasks.figures import accuracy_in_words as accuracy_in_words
from cnnkit.tasks.mask import MaskEvaluation as MaskEvaluation


def _answers(model: Model, ten_crop: bool, split: Split) -> Iterator[np.ndarray]:
    observe = inference.observing(model, ten_crop)
    return (observe(batch).answers.numpy() for batch in spec_of(model).input.batches(split))


def answered(model: Any, split: Split, ten_crop: bool = False) -> Answered:
    """Yield each batch's targets, and the answers that the model's export would give.

    `model` may also be a portable file, which gives its own `answers`.
    """
    spec, done = spec_of(model), 0
    split.examples.require(spec.input.kind)
    batches = _answers(model, ten_crop, split) if isinstance(model, Model) else model.answers(split)
    noise = spec.input.fixed_noise(len(split))
    targets = spec.output.fetch(split, spec.input, spec.input.own_augmentations())
    with progress.bars() as bars:
        bar = bars.add_task("Evaluating", total=len(split))
        for answers in batches:
            start, done = done, done + len(answers)
            yield targets(tf.range(start, done), noise[start:done]).numpy(), answers
            bars.update(bar, completed=done)


def measure(model: Any, splits: Sequence[Split], ten_crop: bool = False) -> Result:
    """Measure a model on splits that have one name."""
    task = spec_of(model).output
    if not all(map(task.has_targets, splits)):
        raise CnnkitError("This model gives features, and the data has no vectors to compare.")
    batches = chain.from_iterable(answered(model, split, ten_crop) for split in splits)
    return task.measure(batches, splits[0].name)
