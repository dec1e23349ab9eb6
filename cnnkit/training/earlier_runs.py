"""Runs of format 1, from 0.1.0 and 0.2.0. They go on by the rules under which they started."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cnnkit.data import Data, Split
from cnnkit.data.holding_out import apart, cut_in_order
from cnnkit.data.split import Origin
from cnnkit.errors import CnnkitError
from cnnkit.inputs import AudioInput
from cnnkit.models.model import Model
from cnnkit.recipe import Recipe, Stage
from cnnkit.spec import Spec
from cnnkit.tasks import Mask, Vector
from cnnkit.training import recipes, run_settings
from cnnkit.training.runs import ADVICE, Run

type Settings = Mapping[str, Any]

# The named recipes of those releases, the later first. Fields with default values are left out.
_RECIPES = Path(__file__).with_name("earlier_recipes.json")
# A run did not store its `validation_fraction`, so these are tried against its data's hash.
_USUAL_FRACTIONS = (None, 0, 0.05, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
_NUMBER_WORDS = {"zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"}


def settings_in(given: object) -> Settings | None:
    """Return the settings, if this is the path of a run of format 1 or of the model in one."""
    if not isinstance(given, str | os.PathLike):
        return None
    path = Path(given).expanduser()
    run = Run(path if path.is_dir() else path.parent)
    stored = run.stored() if path in (run.folder, run.model) else None
    return stored[1] if stored and stored[0] == 1 else None


def task_of(settings: Settings) -> str | None:
    """Those releases read any label as a class, even a decimal."""
    task = Spec.from_config(settings["model"]).output
    return task.kind if task.is_labelled else None


def recipe_as_it_was(
    settings: Settings, spec: Spec, name: str, epochs: int | None, batch_size: int | None
) -> Recipe | None:
    key = f"{spec.network} {name}{' with weights' * spec.pretrained}"
    configs = [row["recipe"] for row in json.loads(_RECIPES.read_bytes()) if key in row["names"]]
    candidates = [recipes.with_sizes(Recipe.from_config(c), epochs, batch_size) for c in configs]
    stored = Recipe.from_config(settings["recipe"])
    return stored if stored in candidates else next(iter(candidates), None)


def _fingerprint(data: Data, origin: Origin) -> str:
    """Hash data as those releases did. Examples without a class had the class 0."""
    summary = hashlib.sha256(ascii(data.class_names or [""]).encode())
    for name, split in data.splits.items():
        loaded = (own for own in origin.splits.values() if own.examples is split.examples)
        source = next(loaded, split) if isinstance(split.task, Vector) else split
        classes = source.task.class_numbers(source.column)
        labels = np.zeros(len(split), "int32") if classes is None else classes[split.rows]
        summary.update(
            name.encode() + labels.tobytes() + split.examples.digests[split.rows].tobytes()
        )
        if isinstance(split.task, Mask):
            summary.update(split.column.digests[split.rows].tobytes())
        elif isinstance(split.task, Vector):
            summary.update(split.targets.tobytes())
    return summary.hexdigest()


def _cut(origin: Origin) -> Data | None:
    """Split as those releases did: by the files' bytes, and with no regard for the test split."""
    splits = origin.splits
    if not (whole := splits.get("train") or splits.get("all")):
        return None
    train, validation = replace(whole, name="train"), splits.get("validation")
    if validation is None:
        digests = whole.examples.digests[whole.rows]
        order = np.random.default_rng(origin.seed).permutation(len(np.unique(digests)))
        train, validation = cut_in_order(whole, origin.fraction, digests, order)
    return Data(train, validation, splits.get("test"), whole.class_names, {}, [], [])


def data_as_it_was(settings: Settings, data: Data) -> Data:
    """Return the run's own splits of this data, or the data as it is if it is other data."""
    for split in data.splits.values():
        split.examples.value_range = None  # Those releases took a deep picture's top 8 bits.
    if data.origin is None or not (earlier := _cut(data.origin)):
        return data
    if _fingerprint(earlier, data.origin) != settings["data"] or not _is_as_loaded(data):
        return data
    return replace(data, train=earlier.train, validation=earlier.validation, left_out={})


def _is_as_loaded(data: Data) -> bool:
    assert data.origin is not None
    train, validation, _ = apart(data.origin)
    as_loaded = replace(
        data, train=train, validation=validation, test=data.origin.splits.get("test")
    )
    return as_loaded.fingerprint() == data.fingerprint()


def trained_on(settings: Settings, origin: Origin) -> np.ndarray | None:
    """Work out what a run trained on. That is possible only from the very data that it had."""
    for fraction in dict.fromkeys((origin.fraction, *_USUAL_FRACTIONS)):
        earlier = _cut(replace(origin, fraction=fraction))
        if earlier and _fingerprint(earlier, origin) == settings["data"]:
            return np.unique(earlier.train.identities())
    return None


def going_on(
    earlier: Settings,
    model: Model,
    recipe: Recipe,
    data: Data,
    seed: int,
    weights: Any,
    flip: bool | None,
) -> tuple[Recipe, dict[str, Any]]:
    """Return the recipe as those releases ran it, and our settings as they stored them."""
    stored = Spec.from_config(earlier["model"])
    if isinstance(model.spec.input, AudioInput):
        model.spec = replace(model.spec, input=replace(model.spec.input, stretches=1))
    spec = (
        replace(model.spec, output=stored.output)
        if isinstance(stored.output, Vector)
        else model.spec
    )
    settings = run_settings.of_run(model, None, recipe, seed, data, ()) | {
        "model": {**spec.to_config(), "weights": model.count_params()},
        "weights": weights and str(weights),
        "data": _fingerprint(data, data.origin or Origin({}, None, 0)),
    }
    stages = tuple(_as_it_ran(stage, model.spec) for stage in recipe.stages)
    recipe = recipes.without_unread(replace(recipe, stages=stages), model.spec)
    return _flips_as_they_were(recipe, data.train, flip), settings


def _as_it_ran(stage: Stage, spec: Spec) -> Stage:
    """Take out the settings that those releases ignored, and that are heeded now."""
    if stage.method == "verification":
        stage = replace(stage, optimizer="sgd", weight_decay=0.0, l1=0.0, l2=0.0)
    if stage.optimizer == "adadelta":
        stage = replace(stage, weight_decay=0.0)
    if stage.optimizer == "nesterov":
        stage = replace(stage, rate_factors={})
    if spec.output.kind != "classes" or spec.parts.scores is None:
        stage = replace(stage, smoothing=0.0, temperature=1.0, pull=0.0)
    return stage


def _flips_as_they_were(recipe: Recipe, train: Split, flip: bool | None) -> Recipe:
    """Flips were left out where the classes were named as digits or letters are."""
    endings = [re.split(r"[\s_\-]+", name.strip().lower())[-1] for name in train.class_names]
    symbols = sum(len(end) == 1 or end.isdecimal() or end in _NUMBER_WORDS for end in endings)
    suited = 2 * symbols < len(endings) or isinstance(train.task, Mask)
    settled = recipes.keeping_flips(recipe, lambda given: suited or given.get("always"))
    if flip not in (None, any("flip" in stage.augment for stage in settled.stages)):
        raise CnnkitError(f"`--out` holds a run with other settings (flip). {ADVICE}")
    return settled
