"""Answers for files and sentences, from a model wherever it is."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cnnkit import progress
from cnnkit.data.example_files import in_parallel, named_errors
from cnnkit.data.layouts.folders import files_in
from cnnkit.data.layouts.tables import lines_of, read_text
from cnnkit.errors import CnnkitError, MissingPathError
from cnnkit.inputs import text, views
from cnnkit.inputs.kinds import file_reader
from cnnkit.models.model import Model, spec_of
from cnnkit.serving import signatures
from cnnkit.serving.client import answer_files
from cnnkit.workflows.targets import Target, as_rows, target_from

_BATCH = 32
_MOST_BATCH_CHARACTERS = 1 << 20
Answers = Iterator[dict[str, Any]]
Given = str | os.PathLike[str]


@dataclass(frozen=True)
class Prediction:
    """A model without classes has only `outputs`: all that its export gives, such as `mask`."""

    input: str
    label: str | None
    score: float | None
    probabilities: list[float] | None = field(repr=False)
    outputs: dict[str, Any] = field(repr=False, compare=False)


def _sentences(inputs: Sequence[Given], encoding: str) -> list[str]:
    sentences = []
    for given in inputs:
        if isinstance(given, str):
            sentences.append(given)
        elif Path(given).is_file():
            sentences += filter(str.strip, lines_of(read_text(Path(given), encoding)))
        else:
            raise MissingPathError(f"{given} is not a file. Give sentences, or a file of them.")
    return sentences


def _answer_sentences(target: Target, sentences: Sequence[str]) -> Answers:
    encoded = np.array([sentence.encode(errors="replace") for sentence in sentences], object)
    if (longest := max(map(len, encoded), default=1)) > text.MOST_BYTES:
        raise CnnkitError(f"{max(sentences, key=len)[:40]!r}...: {text.TOO_LONG}.")
    size = min(8 * _BATCH, _MOST_BATCH_CHARACTERS // max(longest, 1))
    for start in range(0, len(encoded), size):
        yield from target.send({"text": encoded[start : start + size]})


def _decoded_here(model: Model, paths: Sequence[Path], ten_crop: bool) -> Answers:
    """Decode in threads, and trace only the network."""
    spec: Any = spec_of(model)
    answer, read = (
        views.canvas_function(model, ten_crop),
        partial(named_errors, file_reader(spec.input)),
    )
    for start in range(0, len(paths), _BATCH):
        values = answer(np.stack(list(in_parallel(read, paths[start : start + _BATCH]))))
        yield from as_rows({k: v.numpy() for k, v in signatures.outputs(spec, values).items()})


def _answer_files(target: Target, paths: Sequence[Path], ten_crop: bool) -> Answers:
    model = target.model
    if model is not None and (ten_crop or not getattr(model.spec.output, "features", None)):
        return _decoded_here(model, paths, ten_crop)
    return answer_files(
        lambda batch: target.send({"bytes": np.array(batch, object)}), paths, _BATCH
    )


def predict(
    target: Any,
    inputs: Given | Iterable[Given],
    ten_crop: bool = False,
    timeout: float = 60.0,
    encoding: str = "utf-8",
) -> list[Prediction]:
    """Answer for files, and for all files under folders, in order.

    Args:
        target: A model, a run folder, a `.keras` file, an exported model's folder, or its URL.
        inputs: For a model of sentences, each string is one, and a `Path` has one on each line.
        ten_crop: Whether to average over the centre, the corners and their mirror images.
        timeout: Seconds to wait for each of a server's answers.
        encoding: Of a file of sentences.

    >>> test = cnnkit.data.load("digits").test
    >>> PIL.Image.fromarray(next(test.pixels())[0, ..., 0]).save("digit.png")
    >>> (answer,) = cnnkit.predict(cnnkit.models.lenet5(weights="mnist"), "digit.png")
    >>> answer.label == test.class_names[test.labels[0]]
    True
    """
    given = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    asked = target_from(target, timeout)
    if ten_crop and asked.model is None:
        raise CnnkitError("An export's crops are fixed. Export it again with `--ten-crop`.")
    if "boxes" in asked.inputs():
        raise CnnkitError("A tracker needs frames and a box. Use `cnnkit.track` or `cnnkit track`.")
    names: Sequence[Any]
    if "text" in asked.inputs():
        names = sentences = _sentences(given, encoding)
        answers = _answer_sentences(asked, sentences)
    else:
        names = paths = files_in(given)
        answers = _answer_files(asked, paths, ten_crop)
    predictions = []
    with progress.bars(len(names) > _BATCH) as bars:
        for name, row in zip(
            names, bars.track(answers, len(names), description="Answering"), strict=True
        ):
            row = row if isinstance(row, dict) else {"features": row}  # A lone output has no name.
            if not row.keys() & {"label", "mask", "features"}:
                raise CnnkitError(f"{target} is not a model that cnnkit exported.")
            label, score, probabilities = map(row.get, ("label", "score", "probabilities"))
            predictions.append(Prediction(str(name), label, score, probabilities, row))
    return predictions
