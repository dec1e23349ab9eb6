"""Measuring a model on examples with targets."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from cnnkit import progress
from cnnkit.data import Split
from cnnkit.errors import CnnkitError
from cnnkit.models import inference
from cnnkit.models.model import Model, spec_of
from cnnkit.optional import tf
from cnnkit.tasks.figures import Result
from cnnkit.tasks.figures import accuracy_in_words as accuracy_in_words
from cnnkit.tasks.mask import MaskEvaluation as MaskEvaluation


def answered(
    model: Model, split: Split, ten_crop: bool = False
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each batch's targets, and the answers that the model's export would give."""
    spec, done = spec_of(model), 0
    split.examples.require(spec.input.kind)
    observe, noise = inference.observing(model, ten_crop), spec.input.fixed_noise(len(split))
    targets = spec.output.fetch(split, spec.input, spec.input.own_augmentations())
    with progress.bars() as bars:
        bar = bars.add_task("Evaluating", total=len(split))
        for batch in spec.input.batches(split):
            start, done = done, done + len(batch)
            wanted = targets(tf.range(start, done), noise[start:done])
            yield wanted.numpy(), observe(batch).answers.numpy()
            bars.update(bar, completed=done)


def measure(model: Model, splits: Sequence[Split], ten_crop: bool = False) -> Result:
    """Measure a model on splits that have one name."""
    task = spec_of(model).output
    if not all(map(task.has_targets, splits)):
        raise CnnkitError("This model gives features, and the data has no vectors to compare.")
    batches = chain.from_iterable(answered(model, split, ten_crop) for split in splits)
    return task.measure(batches, splits[0].name)
