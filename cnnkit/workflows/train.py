"""From data to a trained model and its run folder."""

import math
import os
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras

from cnnkit import files, models, progress
from cnnkit.data import Data, load
from cnnkit.errors import CnnkitError
from cnnkit.models import storage
from cnnkit.models.model import Model, spec_of
from cnnkit.plots import report
from cnnkit.recipe import Recipe
from cnnkit.spec import Classes, ImageInput, Input, Output, Vector
from cnnkit.training import distribution, evaluation, preparation, recipes, trainer
from cnnkit.training.runs import Run

_MOST_SKIPS_SHOWN = 20


def _note_skipped(data: Data) -> None:
    for item in data.skipped[:_MOST_SKIPS_SHOWN]:
        progress.note(f"Skipped {item.path}: {item.reason}")
    if len(data.skipped) > _MOST_SKIPS_SHOWN:
        progress.note(f"Skipped {len(data.skipped)} in all; `cnnkit inspect` lists them.")


def _load(source: Any, taken: Input, output: Output, fraction: float | None, encoding: str) -> Data:
    # Sounds and scenes are prepared later, once their sizes have decided the model's.
    fixed = isinstance(taken, ImageInput) and taken.framing != "stretch"
    return load(
        source,
        fraction,
        prepare_for=taken if fixed else None,
        encoding=encoding,
        kind=taken.kind,
        labelled=isinstance(output, Classes),
    )


def _finish(model: Model, data: Data, plan: Recipe, outcome: trainer.Outcome, run: Run) -> None:
    split = data.test or data.validation or data.train
    result = evaluation.measure(model, [split]) if evaluation.has_targets(model, split) else None
    metrics = {
        "test_accuracy": result.accuracy if data.test and result else None,
        "validation_accuracy": outcome.validation_accuracy,
        "train_seconds": round(outcome.seconds, 2),
        "epochs": len(outcome.history),
    }
    page = report.render(model, data, plan.stages[-1], metrics, split, result)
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
    encoding: str = "utf-8",
    vectors: str | os.PathLike[str] | None = None,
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
        encoding: Likewise.
        vectors: For "textcnn": a word2vec or GloVe text file.

    >>> model = cnnkit.train("lenet5", "digits", epochs=2, verbose=False)
    >>> model.history.history["val_accuracy"][-1] > 0.9
    True
    """
    network: str | None
    if isinstance(model, str):
        strategy = distribution.strategy()
        family, network, pretrained = models.info(model), model, weights is not None
        taken, output = family.input, family.output(2, True)
    elif weights is not None or vectors is not None:
        raise CnnkitError("`weights` and `vectors` go with a name. A built model has its own.")
    else:
        spec, strategy = spec_of(model), model.distribute_strategy
        taken, output, network, pretrained = spec.input, spec.output, spec.network, spec.pretrained
    plan = recipes.resolve(recipe, network, pretrained, epochs, batch_size)
    if not 0 <= seed < 1 << 31:
        raise CnnkitError(f"`seed` must be from 0 to {(1 << 31) - 1}; got {seed}.")
    if not isinstance(data, Data):
        data = _load(data, taken, output, validation_fraction, encoding)
    if verbose:
        _note_skipped(data)
    if isinstance(model, str):
        with strategy.scope():
            model = preparation.build(model, data, plan, weights, vectors, seed)
    preparation.suit(model, data)
    plan = preparation.possible(plan, model, data)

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
                "weights": (weights or vectors) and str(weights or vectors),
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
                _finish(model, data, plan, outcome, run)
        distribution.all_agree(strategy, 0)  # A worker that left early would abort the chief.
    if not model.compiled:
        with strategy.scope():
            gives = spec_of(model).output
            metrics = ["accuracy"] if type(gives) is Classes else None
            model.compile("adam", "mse" if isinstance(gives, Vector) else None, metrics=metrics)
    return model
