"""The one trainer: it runs a recipe's stages through `model.fit`."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from cnnkit import losses, progress
from cnnkit.data import Data, Split, batches, store
from cnnkit.errors import CnnkitError, choose
from cnnkit.inputs.image import to_input
from cnnkit.inputs.views import for_inference
from cnnkit.models import storage
from cnnkit.models.model import Model, spec_of
from cnnkit.spec import Recipe, Stage
from cnnkit.training import distribution, optimizers, recipes
from cnnkit.training.callbacks import Diverged, FollowEpochs, Journal, KeepBest, StopOnNaN
from cnnkit.training.resume import Resume
from cnnkit.training.runs import Run


@dataclass(frozen=True)
class Outcome:
    history: list[dict[str, float]]
    seconds: float
    validation_accuracy: float | None


class _Accuracy(keras.metrics.SparseCategoricalAccuracy):
    """Counts each example once, and not the repeats that fill up the replicas' last shares."""

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        counted = None if sample_weight is None else keras.ops.sign(sample_weight)
        return super().update_state(y_true, y_pred, counted)


def _layer(model: Model, name: str) -> keras.Layer:
    return choose("layer", name, {layer.name: layer for layer in model.layers})


def _view(model: Model, stage: Stage) -> tuple[Model, Any]:
    """Return the part of the model that a stage trains, and its loss."""
    has_scores = any(layer.name == "scores" for layer in model.layers)
    start = model.input if stage.train_from is None else _layer(model, stage.train_from).input
    end = _layer(model, "scores").output if has_scores else model.output
    by_name = {
        "cross_entropy": keras.losses.SparseCategoricalCrossentropy(from_logits=has_scores),
        "rbf_map": losses.RBFMaximumAPosteriori(from_scores=True),
        "rbf_mse": losses.RBFMeanSquaredError(from_scores=True),
    }
    return Model(start, end), choose("loss", stage.loss, by_name)


def _stored_features(model: Model, stage: Stage, split: Split) -> batches.Fetch:
    """Run the layers that a stage leaves alone: once, if their features fit in memory."""
    image = spec_of(model).input
    body = Model(model.input, _layer(model, stage.train_from or "").input)
    run = for_inference(lambda canvases: body(to_input(canvases, image), training=False))
    if 4 * len(split) * math.prod(body.output_shape[1:]) > store.memory_limit():
        pictures = batches.picture_fetch(split, image, [])
        return lambda places, noise: body(pictures(places, noise), training=False)
    features = []
    with progress.bars() as bars:
        task = bars.add_task(f"Features of the {split.name} split", total=len(split))
        for canvases in split.pixels(image, batch_size=32):
            features.append(run(canvases).numpy())
            bars.advance(task, len(canvases))
    with tf.device("CPU"):
        stored = tf.constant(np.concatenate(features))
    return lambda places, _: tf.gather(stored, places)


def _dataset(model: Model, stage: Stage, split: Split, batch_size: int, seed: int) -> Any:
    spec, training = spec_of(model), split.name == "train"
    augment = []
    if stage.train_from is None:
        augment = recipes.augmentations(stage, split, spec.input) if training else []
        fetch = batches.picture_fetch(split, spec.input, augment)
    else:
        fetch = _stored_features(model, stage, split)
    labels, draws = split.labels_for(spec.classes), sum(step.draws for step in augment)
    epochs = partial(batches.epochs_of, fetch, labels, batch_size, training, seed, draws)
    return distribution.feed(model.distribute_strategy, epochs)


def fit_recipe(
    model: Model, data: Data, recipe: Recipe, seed: int, run: Run | None, verbose: bool
) -> Outcome:
    """Train in place, and leave the model with its best weights on the validation split.

    With a run folder, every stage first restores its checkpoint, so finished epochs are skipped.
    """
    strategy = model.distribute_strategy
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

    best, rows, seconds = None, list[dict[str, float]](), 0.0
    for number, stage in enumerate(recipe.stages, 1):
        if stage.schedule == "plateau" and data.validation is None:
            raise CnnkitError("This recipe needs a validation split, and the data is too small.")
        size = stage.batch_size_for(len(data.train))
        # Each stage has its own seed, or it would repeat the epochs of the one before.
        train = _dataset(model, stage, data.train, size, seed + (number - 1 << 32))
        validation = data.validation and _dataset(
            model, stage, data.validation, max(size, 32), seed
        )
        with strategy.scope():
            view, loss = _view(model, stage)
            optimizer, schedule = optimizers.for_stage(stage, -(-len(data.train) // size))
            view.compile(optimizer, loss, weighted_metrics=[_Accuracy("accuracy")])
        distribution.separate_random_streams(view)
        # A head's epochs are quicker than saving the network under it.
        keeper = KeepBest(best, save if stage.train_from is None else lambda: None)
        resume = [Resume(run.checkpoints / f"stage{number}")] if run else []
        with progress.bars(verbose) as bars:
            journal = Journal(bars, record)
            journal.rows, journal.seconds, journal.stage = rows, seconds, number
            callbacks = [StopOnNaN(), *schedule, keeper, journal, FollowEpochs(train), *resume]
            try:
                view.fit(
                    train,
                    validation_data=validation,
                    epochs=stage.epochs,
                    callbacks=callbacks,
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
    save()
    return Outcome(rows, seconds, best)
