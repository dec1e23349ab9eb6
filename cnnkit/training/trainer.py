"""The one trainer: it runs a recipe's stages through `model.fit`."""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import keras
import numpy as np

from cnnkit import progress
from cnnkit.data import Data, Split, batches, fetching, store
from cnnkit.errors import CnnkitError
from cnnkit.models import provenance, storage
from cnnkit.models.inference import for_inference
from cnnkit.models.model import Model, spec_of
from cnnkit.ops.datasets import Fetch, gathering
from cnnkit.recipe import Recipe, Stage
from cnnkit.training import distribution, evaluation, methods, optimizers, recipes
from cnnkit.training.callbacks import Diverged, FollowEpochs, Journal, KeepBest, StopOnNaN
from cnnkit.training.resume import Resume
from cnnkit.training.runs import Run


@dataclass(frozen=True)
class Outcome:
    history: list[dict[str, float]]
    seconds: float


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Fix the seeds that Keras gives to new layers, and leave the caller's sequence as it was."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


def _features(model: Model, stage: Stage, feed: fetching.Feed) -> Fetch:
    """Run the layers that a stage leaves alone: once, if their features fit in memory."""
    body = Model(model.input, methods.layer_named(model, stage.train_from or "").input)
    if 4 * feed.count * math.prod(body.output_shape[1:]) > store.memory_limit():
        return lambda places, noise: body(feed.inputs(places, noise), training=False)
    run = for_inference(lambda inputs: body(inputs, training=False))
    size = min(max((1 << 22) // math.prod(side or 64 for side in model.input_shape[1:]), 1), 256)
    with progress.bars() as bars:
        inputs = bars.track(batches.epochs_of(feed, size, False), description="Features")
        return gathering(np.concatenate([run(batch) for batch, _ in inputs]))


def _dataset(
    model: Model, stage: Stage, split: Split, batch_size: int, seed: int, training: bool
) -> Any:
    spec = spec_of(model)
    feed = fetching.feed(split, spec, recipes.augmentations(stage, split, spec) if training else [])
    if stage.train_from is not None:
        feed = replace(feed, inputs=_features(model, stage, feed))
    if training and methods.of(stage).paired:
        feed = fetching.in_pairs(feed, split.targets)
    epochs = partial(batches.epochs_of, feed, batch_size, training, seed, stage.reshuffle)
    return distribution.feed(model.distribute_strategy, epochs)


@contextmanager
def _statistics_kept(model: Model, stage: Stage) -> Iterator[None]:
    """Keras leaves a batch normalisation's statistics alone if the layer is not trainable."""
    layers = provenance.layers_of(model) if stage.keep_statistics else ()
    frozen = [x for x in layers if isinstance(x, keras.layers.BatchNormalization) and x.trainable]
    for layer in frozen:
        layer.trainable = False
    try:
        yield
    finally:
        for layer in frozen:
            layer.trainable = True


def fit_recipe(
    model: Model,
    data: Data,
    recipe: Recipe,
    seed: int,
    run: Run | None,
    verbose: bool,
    own_callbacks: Sequence[Any] = (),
) -> Outcome:
    """Train in place, and leave the model with its best weights on the validation split.

    With a run folder, every stage first restores its checkpoint, so finished epochs are skipped.
    """
    strategy, task = model.distribute_strategy, spec_of(model).output
    writes = run if distribution.is_chief(strategy) else None

    def save() -> None:
        if writes:
            storage.save(model, writes.model)

    def record(journal: Journal) -> None:
        if verbose:
            journal.announce()
        if writes:
            writes.write_history(journal.rows)
            writes.write_tensorboard(journal.rows[-1])

    model.trained_on = provenance.joined(model.trained_on, data.train.identities())
    best, rows, seconds = None, list[dict[str, float]](), 0.0
    for number, stage in enumerate(recipe.stages, 1):
        if stage.schedule == "plateau" and data.validation is None:
            raise CnnkitError("This recipe needs a validation split, and the data is too small.")
        size = stage.batch_size_for(len(data.train))
        steps = -(-len(data.train) // size)
        with strategy.scope(), seeded(seed + number):
            method = methods.for_stage(model, stage)
            rate, schedule = optimizers.schedule_for(stage, steps, task)
            method.prepare(model, stage, rate, steps)
        # Each stage has its own seed, or it would repeat the epochs of the one before.
        train = _dataset(model, stage, data.train, size, seed + (number - 1 << 32), True)
        validation = None
        if data.validation and method.supervised:
            validation = _dataset(model, stage, data.validation, max(size, 32), seed, False)
        distribution.separate_random_streams(method)
        # A head's epochs are quicker than saving the network under it.
        keeper = KeepBest(task, best, save if stage.train_from is None else lambda: None)
        resume = [Resume(run.checkpoints / f"stage{number}")] if run else []
        with progress.bars(verbose) as bars, _statistics_kept(model, stage):
            journal = Journal(bars, record)
            journal.rows, journal.seconds, journal.stage = rows, seconds, number
            callbacks = [StopOnNaN(), *schedule, keeper, journal, FollowEpochs(train)]
            try:
                method.fit(
                    train,
                    validation_data=validation,
                    epochs=stage.epochs,
                    callbacks=[*callbacks, *own_callbacks, *resume],
                    verbose=0,
                )
            except Diverged as error:
                if not keeper.restore():
                    raise
                save()
                kept = f"is in {run.model}" if run else "has been restored"
                raise Diverged(f"{error} The best model until then {kept}.") from None
        keeper.restore()
        best, rows, seconds = keeper.best, journal.rows, journal.seconds
    if data.validation:
        evaluation.calibrate(model, data.validation)
    save()
    return Outcome(rows, seconds)
