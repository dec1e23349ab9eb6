"""Exporting a model: as a SavedModel for TF Serving, or as one portable file."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cnnkit import backend, progress
from cnnkit.data.loading import hints_for
from cnnkit.errors import CnnkitError
from cnnkit.models import registry
from cnnkit.models.model import Model
from cnnkit.models.observing import FEATURES
from cnnkit.portable import exporter as portable
from cnnkit.portable.format import Format
from cnnkit.portable.model import format_of, inputs_of
from cnnkit.serving import exporter as saved_models
from cnnkit.tasks import figures
from cnnkit.tasks.figures import Result
from cnnkit.training import evaluation, heads
from cnnkit.training.runs import Run
from cnnkit.workflows import on_tensorflow
from cnnkit.workflows.evaluate import examples_for

MOST_INT8_LOSS = 0.01
# With fewer, one wrong answer is over that, so cross-validation is used where it can be.
_FEWEST_HELD_OUT = 100


@dataclass(frozen=True)
class Exported:
    """For an int8 file, `figures` has the model's under "float32", and the file's under "int8"."""

    path: Path
    figures: dict[str, dict[str, Any]] = field(default_factory=dict)

    def in_words(self) -> list[tuple[str, str]]:
        return [
            (f"{heading}, {precision}", words)
            for precision, summary in self.figures.items()
            for heading, words in figures.in_words(summary)
        ]


def _headline(result: Result) -> dict[str, Any]:
    return {key: getattr(result, key) for key in ("split", "examples", *result.headline)}


def _own_data(given: Any) -> tuple[str, str]:
    """Return the source and the encoding with which a run was trained."""
    folder = Path(given).expanduser() if isinstance(given, str | os.PathLike) else None
    source = folder and Run(folder.parent if folder.is_file() else folder).source()
    advice = "Give the data that the model was trained on, with `--data`."
    if not source:
        raise CnnkitError(
            f"`--int8` needs examples, and the model has no record of its own. {advice}"
        )
    if Path(source["data"]).is_absolute() and not Path(source["data"]).exists():
        raise CnnkitError(f"`--int8` needs examples, and {source['data']} is gone. {advice}")
    return source["data"], source["encoding"]


def _as_int8(
    given: Any, model: Model, path: Path, own: Format, data: Any, encoding: str
) -> Exported:
    data, encoding = _own_data(given) if data is None else (data, encoding)
    if not model.spec.output.is_labelled:
        raise CnnkitError(
            f"`--int8` is checked against labels, and this model gives "
            f"{model.spec.output.description}."
        )
    source = (given, model, data, encoding, hints_for(model.spec, None, None, None))
    held_out, is_crossed = examples_for(*source, None)
    (train,), _ = examples_for(*source, "train")
    if model.cross_validated and sum(map(len, held_out)) < _FEWEST_HELD_OUT:
        held_out, is_crossed = [train], True
    with portable.staged(model, path, own, train) as file:
        if is_crossed:
            (examples,) = held_out
            batches = inputs_of(examples, model.spec.input)
            features = np.concatenate([file.run(batch)[FEATURES] for batch in batches])
            exact, small = (heads.cross_validation(model, examples, f) for f in (None, features))
        else:
            exact, small = (evaluation.measure(each, held_out) for each in (model, file))
        exported = Exported(path, {"float32": _headline(exact), "int8": _headline(small)})
        if (loss := round(exact.quality - small.quality, 9)) > MOST_INT8_LOSS:
            both = "; ".join(": ".join(line) for line in exported.in_words())
            raise CnnkitError(
                f"In 8 bits the model loses {100 * loss:.1f} points, so {path} is not written. "
                f"Export it without `--int8`. {both}."
            )
    return exported


def exported(
    given: Any, path: Path, ten_crop: bool, int8: bool, data: Any, encoding: str
) -> Exported:
    """Do as `export` does, and return the figures too."""
    own = format_of(path)
    if int8 and not own:
        raise CnnkitError(f"`--int8` is for a file that ends in .onnx or .tflite; got {path}.")
    if data is not None and not int8:
        raise CnnkitError("`--data` is read only for `--int8`. Add that, or leave it out.")
    if ten_crop and own:
        raise CnnkitError(
            "`--ten-crop` is for a SavedModel. Give a folder such as saved_models/NAME."
        )
    if own:
        own.require_libraries()
    if not backend.is_tensorflow():
        return on_tensorflow.call(exported, given, path, ten_crop, int8, data, encoding)
    model = registry.trained(given)
    if own is None:
        return Exported(saved_models.export(model, path, ten_crop))
    path = path.expanduser().resolve()
    portable.require_replaceable(path)
    if int8:
        return _as_int8(given, model, path, own, data, encoding)
    with portable.staged(model, path, own):
        return Exported(path)


def export(
    model: Any,
    folder: str | os.PathLike[str],
    ten_crop: bool = False,
    int8: bool = False,
    data: Any = None,
    encoding: str = "utf-8",
) -> Path:
    """Export a model, and return the path of what was written.

    That appears only once it is whole, and has answered in its own runtime as the model does.

    Args:
        model: A model, a run folder, a `.keras` file, or a trained network's name.
        folder: A folder, which gets the next version of a SavedModel, and is entered in the
            `models.config` beside it. Or a file that ends in `.onnx` or `.tflite`.
        ten_crop: Whether a SavedModel's `serving_default` averages over ten crops.
        int8: Whether a file's layers have 8 bits. It is measured beside the model on held-out
            examples, and refused if it loses more than a point.
        data: For `int8`, what the model was trained on. A run folder remembers where that is.
        encoding: Of that data's text files and tables.

    >>> cnnkit.export(cnnkit.models.lenet5(weights="mnist"), "saved_models/digits").name
    '1'
    """
    result = exported(model, Path(folder), ten_crop, int8, data, encoding)
    for line in result.in_words():
        progress.note(": ".join(line))
    return result.path
