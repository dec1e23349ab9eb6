"""The one trainer: it runs a recipe's stages through `model.fit`."""

import math
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import keras
import numpy as np

from cnnkit import backend, progress
from cnnkit.data import Data, Split, batches, feature_cache, fetching, holding_out, store
from cnnkit.errors import CnnkitError
from cnnkit.models import provenance, storage
from cnnkit.models.bridge import bridged
from cnnkit.models.inference import for_inference
from cnnkit.models.model import Model, spec_of
from cnnkit.ops.datasets import Fetch, gathering
from cnnkit.recipe import Recipe, Stage
from cnnkit.training import (
    distribution,
    finishing,
    heads,
    methods,
    optimizers,
    recipes,
    torch_random,
)
from cnnkit.training.callbacks import Diverged, FollowEpochs, Journal, KeepBest, StopOnNaN
from cnnkit.training.resume import Resume
from cnnkit.training.runs import Run

# Tuning takes longer than all the rest, for about a point. It needs data, and room to gain.
FEWEST_FOR_TUNING, GOOD_ENOUGH = 1000, 0.95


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


def _features(model: Model, stage: Stage, feed: fetching.Feed, split: Split) -> Fetch:
    """Run the layers that a stage leaves alone: once, if their features fit in memory."""
    body = Model(model.input, methods.inputs_from(model, stage.train_from or ""))
    shapes = [output.shape[1:] for output in body.outputs]
    network = bridged(body, lambda inputs: body(inputs, training=False))
    if 4 * feed.count * sum(map(math.prod, shapes)) > store.memory_limit():
        return lambda places, noise: network(feed.inputs(places, noise))
    if _trains_only_the_head(model, stage) and model.spec.input.as_image() and len(shapes[0]) == 1:
        return gathering(feature_cache.features(model, split))
    run = for_inference(network)
    size = min(max((1 << 22) // math.prod(side or 64 for side in model.input_shape[1:]), 1), 256)
    with progress.bars() as bars:
        inputs = bars.track(batches.epochs_of(feed, size, False), description="Features")
        results = [run(batch) for batch, _ in inputs]
    fetches = keras.tree.map_structure(lambda *parts: gathering(np.concatenate(parts)), *results)
    return lambda *given: keras.tree.map_structure(lambda fetch: fetch(*given), fetches)


def _trains_only_the_head(model: Model, stage: Stage) -> bool:
    return stage.train_from is not None and stage.train_from == model.spec.parts.head


def _dataset(
    model: Model, stage: Stage, split: Split, batch_size: int, seed: int, training: bool
) -> Any:
    spec = spec_of(model)
    feed = fetching.feed(split, spec, recipes.augmentations(stage, split, spec) if training else [])
    if stage.train_from is not None:
        feed = replace(feed, inputs=_features(model, stage, feed, split))
    if training and methods.of(stage).paired:
        feed = fetching.in_pairs(feed, split.targets)
    epochs = partial(batches.epochs_of, feed, batch_size, training, seed, stage.reshuffle)
    return distribution.feed(distribution.of(model), epochs)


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


@dataclass
class Trainer:
    """Trains a model in place, and leaves it with its best weights on the validation split.

    With a run folder, every stage first restores its checkpoint, so finished epochs are skipped.
    """

    model: Model
    data: Data
    seed: int
    balance: bool
    run: Run | None
    verbose: bool
    own_callbacks: Sequence[Any] = ()

    def __post_init__(self) -> None:
        self._task = spec_of(self.model).output
        self._writes = self.run if distribution.is_chief(distribution.of(self.model)) else None
        self._best: float | None = None
        self._rows: list[dict[str, float]] = []
        self._seconds = 0.0
        # The ridge head, for as long as no later stage has done better.
        self._head: heads.Head | None = None
        self._is_frozen = True

    def _say(self, line: str) -> None:
        if self.verbose:
            progress.note(line)

    def _save(self) -> None:
        if self._writes:
            storage.save(self.model, self._writes.model)

    def _record(self, journal: Journal) -> None:
        if self.verbose:
            journal.announce()
        if self._writes:
            self._writes.write_history(journal.rows)
            self._writes.write_tensorboard(journal.rows[-1])

    def _solve(self, number: int) -> None:
        start, validation = time.perf_counter(), self.data.validation
        heads.require_linear(self.model)
        self._head = head = heads.solved(self.model, self.data.train, self.balance)
        heads.set_head(self.model, head)
        self._rows.append({"epoch": len(self._rows) + 1, "stage": number})
        if validation:
            figure = heads.watched_figure(self.model, head, validation)
            self._rows[-1][f"val_{self._task.watched}"] = figure
            # A later stage must do better than the head, and not just as well.
            self._best = figure + (1e-5 if self._task.higher_is_better else -1e-5 * figure)
        self._seconds += time.perf_counter() - start
        if self._writes:
            self._writes.write_history(self._rows)

    def _why_it_would_not_pay(self) -> str | None:
        if self._head is None:
            return None
        if len(self.data.train) < FEWEST_FOR_TUNING or self.data.validation is None:
            return f"it needs {FEWEST_FOR_TUNING:,} training examples, and some for validation"
        if self._head.result().quality >= GOOD_ENOUGH:
            return "the head leaves it little to gain"
        return None

    def _fit(self, number: int, stage: Stage) -> None:
        model, data, task = self.model, self.data, self._task
        if stage.schedule == "plateau" and data.validation is None:
            raise CnnkitError("This recipe needs a validation split, and the data is too small.")
        size = stage.batch_size_for(len(data.train))
        steps = -(-len(data.train) // size)
        with backend.scope_of(model), seeded(self.seed + number):
            method = methods.for_stage(model, stage)
            rate, schedule = optimizers.schedule_for(stage, steps, task)
            method.prepare(model, stage, rate, steps)
        # Each stage has its own seed, or it would repeat the epochs of the one before.
        train = _dataset(model, stage, data.train, size, self.seed + (number - 1 << 32), True)
        validation = None
        if data.validation and method.supervised:
            validation = _dataset(model, stage, data.validation, max(size, 32), self.seed, False)
        distribution.separate_random_streams(method)
        # A head's epochs are quicker than saving the network under it.
        keeper = KeepBest(
            task, self._best, self._save if stage.train_from is None else lambda: None
        )
        resume = [Resume(self.run.checkpoints / f"stage{number}")] if self.run else []
        with progress.bars(self.verbose) as bars, _statistics_kept(model, stage):
            journal = Journal(bars, self._record)
            journal.rows, journal.seconds, journal.stage = self._rows, self._seconds, number
            callbacks = [StopOnNaN(), *schedule, keeper, journal, FollowEpochs(train)]
            try:
                method.fit(
                    train,
                    validation_data=validation,
                    epochs=stage.epochs,
                    callbacks=[*callbacks, *self.own_callbacks, *resume],
                    verbose=0,
                )
            except Diverged as error:
                if not keeper.restore():
                    raise
                self._save()
                kept = f"is in {self.run.model}" if self.run else "has been restored"
                raise Diverged(f"{error} The best model until then {kept}.") from None
        keeper.restore()
        if self._head and validation is not None and keeper.best == self._best:
            self._say(f"Stage {number} did no better than the head, so it is undone.")
        else:
            self._head = None
            self._is_frozen &= _trains_only_the_head(model, stage)
        self._best, self._rows, self._seconds = keeper.best, journal.rows, journal.seconds

    def _finish(self, may_cross_validate: bool) -> None:
        model, data = self.model, self.data
        examples = holding_out.with_validation_put_back(data)
        if self._head and examples and may_cross_validate and self._is_frozen:
            self._say(
                f"The head learns from all {len(examples):,} examples, and is cross-validated."
            )
            model.trained_on = provenance.joined(model.trained_on, examples.identities())
            finishing.by_cross_validation(model, examples, self.balance)
        else:
            balance = self.balance and not self._head  # A ridge head is balanced already.
            finishing.on_validation(model, data.train, data.validation, balance, self._is_frozen)

    def follow(self, recipe: Recipe) -> Outcome:
        model, train = self.model, self.data.train
        # A backbone that has learned from an example would flatter the head on it.
        may_cross_validate = bool(model.cross_validated) or not train.among(model.trained_on).any()
        model.trained_on = provenance.joined(model.trained_on, train.identities())
        model.novelty = model.cross_validated = None
        for number, stage in enumerate(recipe.stages, 1):
            if methods.of(stage).is_solved:
                self._solve(number)
            elif stage.if_it_pays and (reason := self._why_it_would_not_pay()):
                self._say(f"Stage {number} is left out, since {reason}.")
            else:
                with torch_random.seeded(self.seed + number):
                    self._fit(number, stage)
        self._finish(may_cross_validate)
        self._save()
        return Outcome(self._rows, self._seconds)
