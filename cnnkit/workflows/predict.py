"""Classifying files with a model, wherever it is."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from cnnkit import progress
from cnnkit.data.image_files import in_parallel, named_errors
from cnnkit.data.layouts.folders import pictures_under
from cnnkit.errors import CnnkitError, MissingPathError
from cnnkit.inputs import decode, views
from cnnkit.inputs.image import file_reader
from cnnkit.models import storage
from cnnkit.models.model import Model, spec_of
from cnnkit.serving import repository, rest, signatures
from cnnkit.serving.client import Client, Rejected, answer_files
from cnnkit.serving.session import ServedModel, first_line

_BATCH = 32
Answers = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class Prediction:
    input: str
    label: str
    score: float
    probabilities: list[float] = field(repr=False)


def _paths(inputs: Any) -> list[Path]:
    paths = []
    for given in [inputs] if isinstance(inputs, str | os.PathLike) else inputs:
        path = Path(given).expanduser()
        if not path.exists():
            raise MissingPathError(f"{given} does not exist. Give pictures, or folders of them.")
        found = list(pictures_under(path)) if path.is_dir() else [path]
        if not found:
            raise CnnkitError(f"{given} has no pictures in it.")
        paths += found
    return paths


def _from_model(model: Model, paths: Sequence[Path], ten_crop: bool) -> Answers:
    spec = spec_of(model)
    names, answer = spec.classes.names, views.canvas_function(model, ten_crop)
    read = partial(named_errors, file_reader(spec.input))
    for start in range(0, len(paths), _BATCH):
        for row in answer(np.stack(list(in_parallel(read, paths[start : start + _BATCH])))).numpy():
            best = row.argmax()
            yield {"label": names[best], "score": float(row[best]), "probabilities": row.tolist()}


def _from_export(folder: Path, paths: Sequence[Path]) -> Answers:
    served = ServedModel(folder)
    if "bytes" not in served.signatures[signatures.DEFAULT].inputs:
        raise CnnkitError(f"{folder} does not take files. Give a model that cnnkit exported.")

    def send(batch: list[bytes]) -> list[dict[str, Any]]:
        try:
            outputs = served.run(signatures.DEFAULT, {"bytes": np.array(batch, object)})
        except (tf.errors.InvalidArgumentError, UnicodeDecodeError) as error:
            raise Rejected(decode.reason(first_line(error))) from error
        return rest.write_outputs(outputs, as_rows=True)["predictions"]

    return answer_files(send, paths, _BATCH)


def _answers(target: Any, paths: Sequence[Path], ten_crop: bool, timeout: float) -> Answers:
    is_url = isinstance(target, str) and "://" in target
    exported = None
    if isinstance(target, str | os.PathLike) and not is_url:
        if not Path(target).expanduser().exists():
            raise MissingPathError(
                f"{target} does not exist. Give a run, a .keras file, an exported model's folder, "
                "or a URL such as http://127.0.0.1:8501/v1/models/NAME."
            )
        exported = repository.version_folder(Path(target).expanduser())
    if (is_url or exported) and ten_crop:
        raise CnnkitError("An export's crops are fixed. Export it again with `--ten-crop`.")
    if is_url:
        return Client(target, timeout).answers(paths)
    if exported:
        return _from_export(exported, paths)
    return _from_model(storage.model_from(target), paths, ten_crop)


def predict(
    target: Any,
    inputs: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    ten_crop: bool = False,
    timeout: float = 60.0,
) -> list[Prediction]:
    """Classify picture files, and all pictures under folders, in order.

    Args:
        target: A model, a run folder, a `.keras` file, an exported model's folder, or its URL.
        ten_crop: Whether to average over the centre, the corners and their mirror images.
        timeout: Seconds to wait for each of a server's answers.

    >>> test = cnnkit.data.load("digits").test
    >>> PIL.Image.fromarray(next(test.pixels())[0, ..., 0]).save("digit.png")
    >>> (answer,) = cnnkit.predict(cnnkit.models.lenet5(weights="mnist"), "digit.png")
    >>> answer.label == test.class_names[test.labels[0]]
    True
    """
    paths, predictions = _paths(inputs), []
    with progress.bars(len(paths) > _BATCH) as bars:
        answers = _answers(target, paths, ten_crop, timeout)
        tracked = bars.track(answers, len(paths), description="Classifying")
        for path, row in zip(paths, tracked, strict=True):
            if not isinstance(row, dict) or "label" not in row:
                raise CnnkitError(f"{target} is not a classifier that cnnkit exported.")
            predictions.append(
                Prediction(str(path), row["label"], row["score"], row["probabilities"])
            )
    return predictions
