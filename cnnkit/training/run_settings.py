"""All that decides a run's result, by content. Two runs are the same only if this is equal."""

import hashlib
import inspect
import json
from collections.abc import Sequence, Set
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras

from cnnkit import private
from cnnkit.data import Data
from cnnkit.models import provenance
from cnnkit.models.model import Model
from cnnkit.recipe import Recipe

_NAMING_KEYS = {"name", "keras_history", "input_layers", "output_layers"}
_PASSING_KEYS = {
    "shared_object_id",
    "spec",
    "trained_on",
    "novelty",
    "cross_validated",
    "compile_config",
}


def _layers_digest(model: Model) -> str:
    """Hash the layers, their settings and their connections. Keras numbers names as it goes."""
    numbers: dict[str, int] = {}

    def plain(value: Any, is_name: bool = False) -> Any:
        if isinstance(value, dict):
            keys = sorted(value.keys() - _PASSING_KEYS, key=str)
            return [(key, plain(value[key], key in _NAMING_KEYS)) for key in keys]
        if isinstance(value, list | tuple):
            return [plain(item, is_name) for item in value]
        is_text = isinstance(value, str)
        return numbers.setdefault(value, len(numbers)) if is_name and is_text else value

    config = keras.saving.serialize_keras_object(model.get_config())
    return hashlib.sha256(json.dumps(plain(config)).encode()).hexdigest()


def _random_digests(model: Model) -> set[bytes]:
    """Return the digests of the weights that are as their initializers drew them."""
    digests = set[bytes]()
    for layer in provenance.layers_of(model):
        if isinstance(layer, Model):
            digests |= layer.random_start
        elif not model.random_start:
            digests |= provenance.drawn_digests(layer)
    return digests


def _weights_digest(model: Model, random: Set[bytes]) -> str:
    digests = map(provenance.weight_digest, model.weights)
    return hashlib.sha256(b"".join(b"-" if d in random else d for d in digests)).hexdigest()


def start_of_built(model: Model, folder: Path, afresh: bool) -> str:
    """Hash a model that is passed in. One random draw is as good as another, unless it is seeded.

    A script that is run again builds a new model, and a notebook passes the one that the run has
    been training. Both must find their run.
    """
    if model.last_start and model.last_start[0] == str(folder.resolve()) and not afresh:
        return model.last_start[1]
    weights = _weights_digest(model, _random_digests(model))
    return f"{_layers_digest(model)} {weights} {private.global_seed()}"


def start_of_named(model: Model, is_filled: bool) -> str | None:
    """Hash what a builder has been given: trained weights, word vectors, or other layers."""
    layers = _layers_digest(model) if model.spec.variations else ""
    return layers + (_weights_digest(model, model.random_start) if is_filled else "") or None


def _callback_in_brief(callback: Any) -> list[Any]:
    """Return a callback's kind, and those of its arguments that it keeps as plain values."""
    names = inspect.signature(type(callback)).parameters
    values = {name: getattr(callback, name, None) for name in names}
    plain = {k: v for k, v in values.items() if isinstance(v, int | float | str)}
    return [type(callback).__name__, plain]


def of_run(
    model: Model, start: str | None, recipe: Recipe, seed: int, data: Data, callbacks: Sequence[Any]
) -> dict[str, Any]:
    return {
        "model": {**model.spec.to_config(), "weights": model.count_params()},
        "scaling": model.scaling_values(),
        "precision": keras.config.dtype_policy().name,
        "starting model": start,
        "recipe": asdict(recipe),
        "callbacks": [*map(_callback_in_brief, callbacks)],
        "seed": seed,
        "data": data.fingerprint(),
    }
