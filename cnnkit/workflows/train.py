"""From data to a trained model and its run folder."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras

from cnnkit import models, progress
from cnnkit.data import Data, holding_out, load
from cnnkit.data.examples import Examples
from cnnkit.data.layouts.found import Hints
from cnnkit.data.loading import Wanted, hints_for, require_no_hints, with_remembered_columns
from cnnkit.data.split import note_skipped
from cnnkit.errors import CnnkitError
from cnnkit.inputs import Input
from cnnkit.models import provenance, storage
from cnnkit.models.model import Model, spec_of
from cnnkit.recipe import Recipe
from cnnkit.spec import Spec
from cnnkit.training import (
    auto,
    distribution,
    earlier_runs,
    methods,
    plan,
    preparation,
    recipes,
    run_settings,
)
from cnnkit.training.runs import Run, by_figure
from cnnkit.training.trainer import Trainer, seeded
from cnnkit.workflows import results


def _spec_before_building(model: str | Model, weights: Any, vectors: Any, vary: Any) -> Spec:
    if not isinstance(model, str):
        if weights is not None or vectors is not None:
            raise CnnkitError("`weights` and `vectors` go with a name. A built model has its own.")
        if vary:
            raise CnnkitError(
                "`vary` goes with a name. Pass `cnnkit.vary(model, ...)` as the model."
            )
        return spec_of(model)
    family = models.info(model)
    theirs = storage.spec_in(weights) if preparation.is_stored(family, weights) else None
    input_spec = theirs.input if theirs and theirs.network == model else family.input
    columns = theirs.columns if theirs else {}
    return Spec(input_spec, family.task_for(2), model, weights is not None, columns=columns)


def _strategy(model: str | Model, recipe: str | Recipe) -> Any:
    """Call this before the data is read. Workers must be set up before TensorFlow is used."""
    if not isinstance(model, str):
        return distribution.of(model)
    return distribution.strategy(isinstance(recipe, str) or methods.may_share(recipe))


def _wanted_input(spec: Spec, recipe: Recipe, is_new: bool) -> Wanted:
    """Say how pictures will be prepared, so that one decoding can check and prepare them."""

    def for_examples(examples: Examples) -> Input | None:
        if is_new:
            own = preparation.picture_input(models.info(spec.network or ""), recipe, examples)
        else:
            own = preparation.training_input(spec, recipe).as_image()
        return own and own.with_range_of(examples)

    return for_examples


def _loaded(
    source: Any,
    spec: Spec,
    hints: Hints,
    prepare_for: Wanted,
    fraction: float | None,
    encoding: str,
) -> Data:
    def read(hints: Hints) -> Data:
        return load(
            source,
            fraction,
            prepare_for=prepare_for,
            encoding=encoding,
            kind=spec.input.kind,
            labelled=spec.output.is_labelled,
            **vars(hints),
        )

    return with_remembered_columns(read, hints, spec)


def _loaded_for_auto(source: Any, hints: Hints, fraction: float | None, encoding: str) -> Data:
    if isinstance(source, Data):
        require_no_hints(source, hints)
        return source
    return load(source, fraction, prepare_for=auto.likely_input, encoding=encoding, **vars(hints))


def _chosen(
    data: Data, recipe: str | Recipe, seed: int, strategy: Any, verbose: bool
) -> tuple[Any, Any]:
    """Return the model, or its name, and the recipe."""
    choice = auto.choose(data)
    if verbose and distribution.is_chief(strategy):
        start = "with ImageNet weights" if choice.trained_input else "from scratch"
        progress.note(f"Chose {choice.network} {start}, since {choice.reason}.")
    recipe = choice.recipe if recipe == "fast" else recipe
    if choice.trained_input is None:
        return choice.network, recipe
    with strategy.scope(), seeded(seed):
        return auto.backbone(choice.trained_input, data.task), recipe


def _recover_record(model: Model, weights: Any, data: Data) -> None:
    """Find out what stored weights were trained on, if they do not say."""
    if model.trained_on is None and data.origin and (settings := earlier_runs.settings_in(weights)):
        model.trained_on = earlier_runs.trained_on(settings, data.origin)
    if model.trained_on is None:
        progress.note(
            f"{weights} has no record of what it was trained on. If that was any of this data, "
            "the accuracies will be too high."
        )


@contextmanager
def _spec_kept_if_refused(model: Model) -> Iterator[None]:
    before = model.spec
    try:
        yield
    except CnnkitError:
        model.spec = before
        raise


def _take_finished(model: Model, run: Run, data: Data) -> None:
    progress.note(f"{run.folder} is finished already. `--overwrite` would train it again.")
    stored = storage.load(run.model)
    model.set_weights(stored.get_weights())
    model.spec, model.trained_on = replace(stored.spec, parts=model.spec.parts), stored.trained_on
    model.take_findings(stored)
    if model.trained_on is None:
        model.trained_on = provenance.joined(None, data.train.identities())
    _attach_history(model, run.read_history())


def _attach_history(model: Model, rows: list[dict[str, float]]) -> None:
    model.history = keras.callbacks.History()
    model.history.epoch = list(range(len(rows)))
    model.history.history = by_figure(rows)


def _run(
    model: Model,
    data: Data,
    recipe: Recipe,
    seed: int,
    run: Run | None,
    no_flips: str,
    balance: bool,
    callbacks: Sequence[Any],
    verbose: bool,
) -> None:
    strategy = distribution.of(model)
    chief = distribution.is_chief(strategy)
    # This also holds the other workers back until the chief has made the folder ready.
    if not distribution.all_agree(strategy, int(data.fingerprint()[:12], 16)):
        raise CnnkitError("The workers have different data. Give them all the same files.")
    if run and run.finished:
        _take_finished(model, run, data)
        if chief and not results.are_written(run):
            results.write(model, data, recipe, run.read_metrics(), run)
    else:
        for line in plan.in_words(model, data, recipe, no_flips) if verbose and chief else ():
            progress.note(line)
        trainer = Trainer(model, data, seed, balance, run, verbose and chief, callbacks)
        outcome = trainer.follow(recipe)
        _attach_history(model, outcome.history)
        if run and chief:
            facts = {"train_seconds": round(outcome.seconds, 2), "epochs": len(outcome.history)}
            results.write(model, data, recipe, facts, run)
    distribution.all_agree(strategy, 0)  # A worker that left early would abort the chief.


def train(
    model: str | Model,
    data: Any,
    recipe: str | Recipe = "fast",
    epochs: int | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    weights: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    verbose: bool = True,
    validation_fraction: float | None = None,
    encoding: str = "utf-8",
    vectors: str | os.PathLike[str] | None = None,
    flip: bool | None = None,
    input: str | None = None,
    label: str | None = None,
    task: str | None = None,
    vary: Mapping[str, Any] | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    balance: bool | None = None,
) -> Model:
    """Train by a recipe, and return the model with its best weights on the validation split.

    Its probabilities are calibrated on that split too, and a classifier learns what is `unknown`.

    Args:
        model: "auto", a network's name, or a built model, which is trained in place.
        data: What `cnnkit.data.load` returns, or anything that it takes.
        recipe: "fast" or "paper"; with trained weights also "head" or "finetune"; or a `Recipe`.
        epochs: For the recipe's last stage.
        weights: With a name: trained weights to start from, as the builder takes them.
        out: A run folder. The same call continues an interrupted run, and returns a finished one.
        overwrite: Whether to start afresh in a folder that holds a run. Only the run's own files
            are ever replaced.
        validation_fraction: Passed to `cnnkit.data.load`, if `data` is not loaded yet.
        encoding: Likewise.
        vectors: For "textcnn": a word2vec, GloVe or fastText file.
        flip: Whether to mirror half of the training pictures. By default the pictures decide.
        input: As for `cnnkit.data.load`. The model remembers it.
        label: Likewise.
        task: Likewise. A built model has its own.
        vary: With a name: arguments for `cnnkit.vary`, such as {"activation": "relu"}.
        callbacks: Given to each stage's `fit`, which counts its own epochs.
        balance: Whether rare classes count as much as common ones. By default they do, except in
            the `paper` recipes.

    >>> model = cnnkit.train("lenet5", "digits", epochs=2, verbose=False)
    >>> model.history.history["val_accuracy"][-1] > 0.9
    True
    """
    if balance is None:
        balance = not (isinstance(recipe, str) and recipe.startswith("paper"))
    if isinstance(model, str) and model == auto.AUTO:
        if weights is not None or vary:
            raise CnnkitError("`auto` chooses the network. For `weights` or `vary`, name one.")
        strategy = _strategy(model, recipe)
        data = _loaded_for_auto(data, Hints(input, label, task), validation_fraction, encoding)
        model, recipe = _chosen(data, recipe, seed, strategy, verbose)
        input = label = task = None
    spec = _spec_before_building(model, weights, vectors, vary)
    wanted = recipes.resolve(recipe, spec, epochs, batch_size)
    strategy = _strategy(model, wanted)
    if not 0 <= seed < 1 << 31:
        raise CnnkitError(f"`seed` must be from 0 to {(1 << 31) - 1}; got {seed}.")
    run = None if out is None else Run(Path(out).expanduser())
    if run and distribution.is_chief(strategy):
        run.require_no_foreign_files()
    earlier = None if overwrite else earlier_runs.settings_in(out)
    if earlier and isinstance(recipe, str):
        wanted = earlier_runs.recipe_as_it_was(earlier, spec, recipe, epochs, batch_size) or wanted
    if earlier and spec.output.is_labelled and task is None:
        task = earlier_runs.task_of(earlier)

    is_named = isinstance(model, str)
    hints = Hints(input, label, task) if is_named else hints_for(spec, input, label, task)
    if not isinstance(data, Data):
        prepare_for = _wanted_input(spec, wanted, is_named and weights is None)
        data = _loaded(data, spec, hints, prepare_for, validation_fraction, encoding)
    else:
        require_no_hints(data, hints)
    if verbose:
        for line in data.notes:
            progress.note(line)
        note_skipped(data.skipped)
    if earlier:
        data, balance = earlier_runs.data_as_it_was(earlier, data), False

    if isinstance(model, str):
        has_stored_weights = preparation.is_stored(models.info(model), weights)
        with strategy.scope():
            given = {"weights": weights, "vectors": vectors}
            given = {name: value for name, value in given.items() if value is not None}
            model = preparation.build(model, data, wanted, given, vary or {}, seed)
        if has_stored_weights:
            _recover_record(model, weights, data)
        start = run_settings.start_of_named(model, bool(given))
    else:
        start = run_settings.start_of_built(model, run.folder, overwrite) if run else None

    claim, no_flips = ExitStack(), ""
    with _spec_kept_if_refused(model):
        preparation.suit(model, data, wanted)
        wanted = preparation.runnable_stages(wanted, model, data)
        if earlier:
            started_from = weights or vectors
            wanted, settings = earlier_runs.going_on(
                earlier, model, wanted, data, seed, started_from, flip
            )
        else:
            data = holding_out.for_training(data, model.trained_on)
            wanted = recipes.for_model(wanted, model) if isinstance(recipe, str) else wanted
            wanted, no_flips = recipes.settle_flips(wanted, data.train, model.spec.input, flip)
            settings = run_settings.of_run(model, start, wanted, seed, data, callbacks)
            settings["balance"] = balance
        for stage in wanted.stages:
            methods.require_runnable(stage, model)
        if run and distribution.is_chief(strategy):
            claim.enter_context(run.claimed(settings, data.source, overwrite))
    with claim:
        model.last_start = (str(run.folder.resolve()), start) if run and start else None
        _run(model, data, wanted, seed, run, no_flips, balance, callbacks, verbose)
    if not model.compiled:
        with strategy.scope():
            model.compile("adam", metrics=list(model.spec.output.keras_metrics) or None)
    return model
