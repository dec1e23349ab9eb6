"""Answers for files and sentences, from a model wherever it is."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cnnkit import batching, progress, spreadsheets, tasks
from cnnkit.data.layouts.unlabelled_texts import Named, texts_in
from cnnkit.data.listing import OTHER, PICTURE, SOUND, files_at
from cnnkit.errors import CnnkitError
from cnnkit.inputs import text
from cnnkit.inputs.convert import InMemory
from cnnkit.models import inference
from cnnkit.serving.client import Item, answer_items, require_an_answer
from cnnkit.serving.transport import Row
from cnnkit.tasks.figures import NO_TABLE
from cnnkit.workflows.endpoints import FILES_AT_ONCE, Endpoint, answers_for, endpoint_of

_SENTENCES_AT_ONCE = 256
type Given = str | os.PathLike[str]
type AnyInput = Given | InMemory
type NamedAnswers = Iterator[tuple[object, Row | CnnkitError]]


@dataclass(frozen=True)
class Prediction:
    """The answer for one input or, if there is none, the `error` that says why.

    The entries of `answer` are attributes too: `label`, `score` and `unknown` for classes,
    `labels` for labels, and `value` for a number. Those that it lacks are None. `outputs` has all
    that the model's export gives, such as `mask`.
    """

    input: str
    answer: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    _answer: Row | CnnkitError = field(default_factory=dict, repr=False, compare=False)

    def __getattr__(self, name: str) -> Any:
        if any(name in task.table_keys for task in tasks.KINDS.values()):
            return self.answer.get(name)
        raise AttributeError(name)

    def __hash__(self) -> int:
        return hash(self.input)

    @property
    def outputs(self) -> dict[str, Any]:
        row = self._answer if isinstance(self._answer, dict) else {}
        return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in row.items()}

    @property
    def probabilities(self) -> list[float] | None:
        return self.outputs.get("probabilities")


def _exists(given: AnyInput) -> bool:
    # `Path.exists` raises for a long sentence.
    return isinstance(given, InMemory) or os.path.exists(os.path.expanduser(given))  # noqa: PTH110, PTH111


def _texts(inputs: Sequence[AnyInput], encoding: str, columns: str | None) -> Iterator[Named]:
    for given in inputs:
        if isinstance(given, InMemory):
            yield given.name, CnnkitError(f"{given} is a picture, and the model takes sentences.")
        elif not isinstance(given, str):
            yield from texts_in(Path(given).expanduser(), encoding, columns)
        elif any(map(str.isalnum, given)) and _exists(given):
            # It is not read, since a string may have come from anyone.
            advice = "Give it as a `Path` to read it, or add a space to make it a sentence."
            yield given, CnnkitError(f"{given!r} is the name of a file or folder. {advice}")
        else:
            yield given, given


def _encoded(name: str, sentence: str | CnnkitError) -> Item:
    called = f"{name[:60]!r}{'...' * (len(name) > 60)}"
    if isinstance(sentence, CnnkitError):
        return called, sentence
    if len(data := sentence.encode(errors="replace")) > text.MOST_BYTES:
        return called, CnnkitError(f"{called}: {text.TOO_LONG}.")
    return called, data


def _answer_texts(endpoint: Endpoint, inputs: Sequence[AnyInput], encoding: str) -> NamedAnswers:
    columns = endpoint.model.spec.columns.get("input") if endpoint.model else None
    for_names, for_texts = tee(_texts(inputs, encoding, columns))
    answers = answer_items(
        lambda batch: endpoint.send({"text": np.array(batch, object)}),
        (_encoded(*named) for named in for_texts),
        _SENTENCES_AT_ONCE,
        batching.MOST_TEXT_BYTES,
    )
    return zip((name for name, _ in for_names), answers, strict=True)


def _listed(inputs: Sequence[AnyInput]) -> list[tuple[Path | InMemory, CnnkitError | None]]:
    listed: list[tuple[Path | InMemory, CnnkitError | None]] = []
    for given in inputs:
        if isinstance(given, InMemory):
            listed.append((given, None))
            continue
        try:
            # A file of an unknown kind is named as unreadable, and not passed over.
            listed += [(path, None) for path in files_at(given, PICTURE, SOUND, OTHER)]
        except CnnkitError as error:
            listed.append((Path(given), error))
    return listed


def _prediction(name: object, answer: Any, target: object) -> Prediction:
    if isinstance(answer, CnnkitError):
        return Prediction(str(name), error=str(answer), _answer=answer)
    row = answer if isinstance(answer, dict) else {"features": answer}  # A lone output has no name.
    if (task := tasks.serving(row)) is None:
        raise CnnkitError(f"{target} is not a model that cnnkit exported.")
    row |= {key: np.asarray(row[key]) for key in row.keys() & {"probabilities", "mask", "features"}}
    return Prediction(str(name), task.brief(row), _answer=row)


def predictions(
    target: Any, given: Sequence[AnyInput], ten_crop: bool, timeout: float, encoding: str, bar: bool
) -> Iterator[Prediction]:
    """Yield what `predict` returns, as it comes."""
    endpoint = endpoint_of(target, timeout)
    if ten_crop and endpoint.model is None:
        raise CnnkitError("An export's crops are fixed. Export a SavedModel with `--ten-crop`.")
    if ten_crop and endpoint.model is not None:
        inference.serving(endpoint.model, ten_crop)  # Says now if it cannot.
    if "boxes" in endpoint.inputs():
        raise CnnkitError("A tracker needs frames and a box. Use `cnnkit.track` or `cnnkit track`.")
    if "text" in endpoint.inputs() or not (endpoint.inputs() or any(map(_exists, given))):
        answers, total = _answer_texts(endpoint, given, encoding), None
    else:
        listed = _listed(given)
        rows = answers_for(endpoint, [path for path, error in listed if not error], ten_crop)
        answers, total = ((path, error or next(rows)) for path, error in listed), len(listed)
    with progress.bars(bar and (total is None or total > FILES_AT_ONCE)) as bars:
        for name, answer in bars.track(answers, total, description="Answering"):
            yield _prediction(name, answer, target)


def written(answers: Iterable[Prediction], csv: Given | None) -> Iterator[Prediction]:
    """Pass answers on, and write each into a table as it comes."""
    if csv is None:
        yield from answers
        return
    spreadsheets.require_free(csv)
    # The first answer shows which columns the table needs.
    for_columns, answers = tee(answers)
    first = next((answer for answer in for_columns if not answer.error), None)
    del for_columns
    if first and not first.answer:
        raise CnnkitError(NO_TABLE)
    blank = dict.fromkeys(first.answer if first else ())
    with spreadsheets.writing(csv) as add:
        for answer in answers:
            add({"input": answer.input, **blank, **answer.answer, "error": answer.error})
            yield answer


def each_of(inputs: Any) -> list[AnyInput]:
    inputs = inputs.numpy() if hasattr(inputs, "numpy") else inputs
    is_pixels = isinstance(inputs, np.ndarray) and inputs.dtype.kind not in "OSU"
    is_one = is_pixels and (inputs.ndim < 3 or inputs.shape[2:] in ((1,), (3,), (4,)))
    is_one |= isinstance(inputs, str | os.PathLike | Image.Image) or not np.iterable(inputs)

    def item(place: int, given: Any) -> AnyInput:
        if isinstance(given, str | os.PathLike):
            return given
        if not isinstance(given, Image.Image) and not hasattr(given, "__array__"):
            raise CnnkitError(
                f"`inputs` must be paths, sentences, arrays or Pillow images; got {given!r:.60}."
            )
        picture = given if isinstance(given, Image.Image) else np.asarray(given)
        return InMemory(f"inputs[{place}]", picture)

    return [item(place, given) for place, given in enumerate([inputs] if is_one else inputs)]


def predict(
    target: Any,
    inputs: Any,
    ten_crop: bool = False,
    timeout: float = 60.0,
    encoding: str = "utf-8",
    csv: Given | None = None,
) -> list[Prediction]:
    """Answer for files, for all files under folders, and for pictures in memory, in order.

    An input that cannot be answered is named on standard error, and its prediction has only
    `error`. If that is so of all the inputs, the error is raised.

    Args:
        target: A model, a run folder, a `.keras` file, an exported model's folder or URL, an
            `.onnx` or `.tflite` file, or the name of a network that has trained weights.
        inputs: One or several. A picture may be a Pillow image or an array of raw pixels, and an
            array may be a batch. For a model of sentences, each string is one. A `Path` is a
            table or JSON Lines, a file with one on each line, or a folder with one in each file.
        ten_crop: Whether to average over the centre, the corners and their mirror images.
        timeout: Seconds to wait for each of a server's answers.
        encoding: Of a file of sentences.
        csv: A file to write, with a row for each input as soon as it is answered.

    >>> test = cnnkit.data.load("digits").test
    >>> PIL.Image.fromarray(next(test.pixels())[0, ..., 0]).save("digit.png")
    >>> (answer,) = cnnkit.predict(cnnkit.models.lenet5(weights="mnist"), "digit.png")
    >>> answer.label == test.class_names[test.labels[0]]
    True
    """
    found = predictions(target, each_of(inputs), ten_crop, timeout, encoding, bar=True)
    answers = list(written(found, csv))
    require_an_answer([answer._answer for answer in answers])
    for error in filter(None, (answer.error for answer in answers)):
        progress.note(error)
    return answers
