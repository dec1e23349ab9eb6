"""From data to a trained model and its run folder."""

import math
import os
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import keras

from cnnkit import files, models, progress
from cnnkit.data import Data, load
from cnnkit.errors import CnnkitError
from cnnkit.models import storage
from cnnkit.models.model import Model, spec_of
from cnnkit.plots import report
from cnnkit.spec import Recipe
from cnnkit.training import distribution, evaluation, recipes, trainer
from cnnkit.training.adaptation import adapt
from cnnkit.training.runs import Run

_MOST_SKIPS_SHOWN = 20


def _note_skipped(data: Data) -> None:
    for item in data.skipped[:_MOST_SKIPS_SHOWN]:
        progress.note(f"Skipped {item.path}: {item.reason}")
    if len(data.skipped) > _MOST_SKIPS_SHOWN:
        progress.note(f"Skipped {len(data.skipped)} in all; `cnnkit inspect` lists them.")


def _build(name: str, data: Data, recipe: Recipe, weights: Any, seed: int) -> Model:
    arguments = recipe.build if weights is None else {"weights": weights}
    with trainer.seeded(seed):
        model = models.build(name, data.class_names, **arguments)
    if recipe.scaling and weights is None:
        adapt(model, data.train, recipe.scaling)
    return model


def _take_class_names(model: Model, data: Data) -> None:
    """Let a model that was built with a count of classes learn what they are called."""
    spec = spec_of(model)
    if spec.classes.named or set(data.class_names) <= set(spec.classes.names):
        return
    if len(spec.classes.names) != len(data.class_names):
        raise CnnkitError(
            f"The data has {len(data.class_names)} classes and the model "
            f"{len(spec.classes.names)}. Build it with `classes=data.class_names`."
        )
    output = replace(spec.classes, names=tuple(data.class_names), named=True)
    model.spec = replace(spec, output=output)


def _finish(model: Model, data: Data, outcome: trainer.Outcome, run: Run) -> None:
    split = data.test or data.validation or data.train
    result = evaluation.measure(model, [split])
    metrics = {
        "test_accuracy": result.accuracy if data.test else None,
        "validation_accuracy": outcome.validation_accuracy,
        "train_seconds": round(outcome.seconds, 2),
        "epochs": len(outcome.history),
    }
    page = report.render(model, data, metrics, model.history.history, split, result)
    files.write_text(run.report, page)
    run.finish(metrics)


def _attach_history(model: Model, rows: list[dict[str, float]]) -> None:
    model.history = keras.callbacks.History()
    model.history.epoch = list(range(len(rows)))
    names = dict.fromkeys(name for row in rows for name in row if name not in ("epoch", "stage"))
    model.history.history = {name: [row.get(name, math.nan) for row in rows] for name in names}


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
) -> Model:
    """Train by a recipe, and return the model with its best weights on the validation split.

    Args:
        model: A network's name, or a built model, which is trained in place.
        data: What `cnnkit.data.load` returns, or anything that it takes.
        recipe: "fast" or "paper"; with trained weights also "head" or "finetune"; or a `Recipe`.
        epochs: For the recipe's last stage.
        weights: With a name: trained weights to start from, as the builder takes them.
        out: A run folder. The same call continues an interrupted run, and returns a finished one.
        overwrite: Whether to start afresh in a folder that holds a run.
        validation_fraction: Passed to `cnnkit.data.load`, if `data` is not loaded yet.

    >>> model = cnnkit.train("lenet5", "digits", epochs=2, verbose=False)
    >>> model.history.history["val_accuracy"][-1] > 0.9
    True
    """
    network: str | None
    if isinstance(model, str):
        strategy = distribution.strategy()
        image, network, pretrained = models.info(model).input, model, weights is not None
    elif weights is not None:
        raise CnnkitError("`weights` goes with a network's name. A built model has its own.")
    else:
        spec, strategy = spec_of(model), model.distribute_strategy
        image, network, pretrained = spec.input, spec.network, spec.pretrained
    plan = recipes.resolve(recipe, network, pretrained, epochs, batch_size)
    if not 0 <= seed < 1 << 31:
        raise CnnkitError(f"`seed` must be from 0 to {(1 << 31) - 1}; got {seed}.")
    if not isinstance(data, Data):
        data = load(data, validation_fraction, prepare_for=image)
    if verbose:
        _note_skipped(data)
    if isinstance(model, str):
        with strategy.scope():
            model = _build(model, data, plan, weights, seed)
    _take_class_names(model, data)

    run, chief = (
        None if out is None else Run(Path(out).expanduser()),
        distribution.is_chief(strategy),
    )
    with ExitStack() as stack:
        if run and chief:
            settings = {
                "model": {**spec_of(model).to_config(), "weights": model.count_params()},
                "recipe": asdict(plan),
                "seed": seed,
                "weights": weights and str(weights),
                "data": data.fingerprint(),
            }
            stack.enter_context(run.claimed(settings, overwrite))
        # This also holds the other workers back until the chief has made the folder ready.
        if not distribution.all_agree(strategy, int(data.fingerprint()[:12], 16)):
            raise CnnkitError("The workers have different data. Give them all the same files.")
        if run and run.metrics.exists():
            progress.note(f"{run.folder} is finished already. `--overwrite` would train it again.")
            model.set_weights(storage.load(run.model).get_weights())
            _attach_history(model, run.read_history())
        else:
            outcome = trainer.fit_recipe(model, data, plan, seed, run, verbose and chief)
            _attach_history(model, outcome.history)
            if run and chief:
                _finish(model, data, outcome, run)
        distribution.all_agree(strategy, 0)  # A worker that left early would abort the chief.
    if not model.compiled:
        with strategy.scope():
            model.compile("adam", metrics=["accuracy"])
    return model
