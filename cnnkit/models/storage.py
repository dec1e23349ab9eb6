"""Saving and loading models, and carrying weights from one to another."""

import json
import os
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras

from cnnkit import files
from cnnkit.errors import CnnkitError, MissingPathError
from cnnkit.layers import Scaling
from cnnkit.models import parts
from cnnkit.models.model import Model, spec_of
from cnnkit.spec import Spec

MODEL_FILE = "model.keras"


def save(model: keras.Model, path: Path) -> None:
    """Write a `.keras` file whole or not at all."""
    # Keras insists on the extension, so the unfinished file goes in a hidden folder.
    with (
        files.replacing(path) as partial,
        tempfile.TemporaryDirectory(files.PARTIAL_SUFFIX, ".", path.parent) as folder,
    ):
        model.save(Path(folder, MODEL_FILE))
        Path(folder, MODEL_FILE).replace(partial)


def _model_file(path: str | os.PathLike[str]) -> Path:
    given = Path(path).expanduser()
    file = given / MODEL_FILE if given.is_dir() else given
    if not file.exists():
        raise MissingPathError(f"{file} does not exist. Give a run folder or a .keras file.")
    if file.suffix != ".keras" or not zipfile.is_zipfile(file):
        raise CnnkitError(f"{file} is not a whole .keras file. Give one, or a run folder.")
    return file


def _no_spec(file: Path) -> CnnkitError:
    return CnnkitError(f"{file} has no cnnkit spec. Save the model that `cnnkit.describe` returns.")


def spec_in(path: str | os.PathLike[str]) -> Spec:
    """Read a stored model's spec, and not its weights."""
    with zipfile.ZipFile(file := _model_file(path)) as archive:
        try:
            return Spec.from_config(json.loads(archive.read("config.json"))["config"]["spec"])
        except LookupError, TypeError, json.JSONDecodeError, zipfile.BadZipFile:
            raise _no_spec(file) from None


def load(path: str | os.PathLike[str]) -> Model:
    """Load the model of a run folder or a `.keras` file.

    >>> cnnkit.models.lenet5().save("lenet5.keras")
    >>> cnnkit.models.load("lenet5.keras").name
    'lenet5'
    """
    file = _model_file(path)
    try:
        model = keras.saving.load_model(file, compile=False)
    except (ValueError, TypeError, KeyError, OSError, zipfile.BadZipFile) as error:
        # Keras wraps the cause in the model's whole configuration, and puts it last.
        cause = str(error).strip().splitlines()[-1][:300]
        raise CnnkitError(f"{file} cannot be loaded: {cause}") from error
    if not isinstance(model, Model):
        raise _no_spec(file)
    return model


def model_from(given: object) -> Model:
    """Accept a model with a spec, or the path of one."""
    model: Any = load(given) if isinstance(given, str | os.PathLike) else given
    spec_of(model)
    return model


def builder_arguments(spec: Spec) -> dict[str, Any]:
    """Return the arguments that build a network to which this one's weights can be given."""
    return {
        **spec.options,
        **({} if None in spec.input.shape else {"input_shape": spec.input.shape}),
    }


def transfer_weights(source: Model, target: Model) -> None:
    """Copy weights, and all that goes with them, between two builds of a network.

    The head is copied only if both have the same task and classes. A model built with
    a count of classes takes the source's names when the counts agree.
    """
    theirs, ours = spec_of(source), spec_of(target)
    if theirs.network != ours.network:
        raise CnnkitError(f"`weights` holds a {theirs.network}, which is not a {ours.network}.")
    as_trained = ", ".join(f"{name}={value!r}" for name, value in builder_arguments(theirs).items())
    advice = f"Build the model as it was trained, with {as_trained}."
    if json.dumps(theirs.options, sort_keys=True) != json.dumps(ours.options, sort_keys=True):
        raise CnnkitError(f"`weights` is from another form of {ours.network}. {advice}")
    inherited = ours.output.inherited(theirs.output) if theirs.parts.head else None
    new = [] if inherited else parts.head_layers(target)
    layers = [layer for layer in target.layers if layer.weights and layer not in new]
    if theirs.input.shape == ours.input.shape:
        # Finding a digit in each picture would harm other data, whose classes may be 0 to 9 too.
        takes_names = inherited and not getattr(ours.output, "named", True)
        input_spec = theirs.input if takes_names else theirs.input.for_training(whole=False)
        ours = replace(ours, input=ours.output.framed(input_spec))
    target.spec = replace(ours, output=inherited or ours.output)
    target.trained_on = source.trained_on
    if inherited and theirs.input.shape == ours.input.shape:
        target.take_findings(source)
    stored = {layer.name: layer for layer in source.layers}
    for layer in layers:
        values = stored[layer.name].get_weights() if layer.name in stored else []
        if [value.shape for value in values] != [tuple(w.shape) for w in layer.weights]:
            raise CnnkitError(f"`weights` does not fit layer {layer.name!r}. {advice}")
        layer.set_weights(values)
    for layer in target.layers:
        if isinstance(layer, Scaling):
            layer.set_values(**stored[layer.name].values())
