"""All that decides a run's result, by content. Two runs are the same only if this is equal."""

import hashlib
import json
from collections.abc import Set
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras

from cnnkit.data import Data
from cnnkit.models import provenance
from cnnkit.models.model import Model
from cnnkit.recipe import Recipe

_NAMING_KEYS = {"name", "keras_history", "input_layers", "output_layers"}
_PASSING_KEYS = {"shared_object_id", "spec", "trained_on", "compile_config"}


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
        if isinstance(layer, keras.Model):
            continue
        for weight in layer.weights:
            # An initializer gives the same values each time that it is called.
            draw = getattr(layer, f"{weight.name.removesuffix('_kernel')}_initializer", None)
            if draw and not model.random_start:
                digests.add(provenance.weight_digest(draw(weight.shape, dtype=weight.dtype)))
    return digests


def _weights_digest(model: Model, random: Set[bytes]) -> str:
    digests = map(provenance.weight_digest, model.weights)
    return hashlib.sha256(b"".join(b"-" if d in random else d for d in digests)).hexdigest()


def start_of_built(model: Model, folder: Path, afresh: bool) -> str:
    """Hash a model that is passed in. One random draw is as good as another, unless it is seeded.

    A script that is run again builds a new model, and a notebook passes the one that the run has
    been training. Both must find their run.
    """
    from keras.src.utils.rng_utils import get_random_seed

    if model.last_start and model.last_start[0] == str(folder.resolve()) and not afresh:
        return model.last_start[1]
    weights = _weights_digest(model, _random_digests(model))
    return f"{_layers_digest(model)} {weights} {get_random_seed()}"


def start_of_named(model: Model) -> str:
    """Hash the trained weights or word vectors that a builder has put into a model."""
    return _weights_digest(model, model.random_start)


def of_run(model: Model, start: str | None, plan: Recipe, seed: int, data: Data) -> dict[str, Any]:
    return {
        "model": {**model.spec.to_config(), "weights": model.count_params()},
        "scaling": model.scaling_values(),
        "precision": keras.config.dtype_policy().name,
        "starting model": start,
        "recipe": asdict(plan),
        "seed": seed,
        "data": data.fingerprint(),
    }
