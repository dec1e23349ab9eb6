"""A model to ask, wherever it is: here, in an export, or on a server."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from cnnkit.data.example_files import in_parallel, or_error
from cnnkit.errors import CnnkitError, MissingPathError
from cnnkit.inputs import decode
from cnnkit.inputs.convert import InMemory
from cnnkit.inputs.reading import file_reader, picture_reader
from cnnkit.models import inference, registry
from cnnkit.models.model import Model
from cnnkit.models.observing import FEATURES
from cnnkit.optional import tf
from cnnkit.portable.model import PortableModel, format_of
from cnnkit.serving import repository, rest, signatures
from cnnkit.serving.client import MOST_SENT_BYTES, Answers, Client, answer_files
from cnnkit.serving.session import ServedModel, first_line
from cnnkit.serving.transport import Columns, Rejected, Row, Rows

FILES_AT_ONCE = 32
type Files = Sequence[Path | InMemory]


@dataclass(frozen=True)
class Endpoint:
    """`send` answers a batch as the `signature` does, and `inputs` names its inputs, if known."""

    send: Callable[[Columns], Rows]
    inputs: Callable[[], set[str]]
    signature: str
    model: Model | None = None
    most_file_bytes: float = math.inf
    # Answers files of pictures, where `send` cannot take them encoded.
    answer_pictures: Callable[[Files], Answers] | None = None


def as_rows(outputs: Mapping[str, Any]) -> Rows:
    """Return each example's outputs. Numbers stay in arrays, which take an eighth of the memory."""
    arrays = {name: np.asarray(values) for name, values in outputs.items()}
    columns = {
        name: values if values.ndim > 1 and values.dtype != object else rest.plain(name, values)
        for name, values in arrays.items()
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _sending(run: Callable[[Columns], Mapping[str, Any]]) -> Callable[[Columns], Rows]:
    def send(columns: Columns) -> Rows:
        try:
            return as_rows(run(columns))
        except (tf.errors.InvalidArgumentError, UnicodeDecodeError) as error:
            raise Rejected(decode.reason(str(error), first_line(error))) from error

    return send


def _in_memory(model: Model, name: str) -> Endpoint:
    signature = signatures.of_files(model)
    names = [spec.name for spec in signature.inputs]

    def run(columns: Columns) -> Mapping[str, Any]:
        make = partial(inference.for_inference, signature.function, signature.inputs)
        graph = inference.cached_graph(model, ("served", model.novelty), make)
        return signatures.chosen(model, name, graph(*(columns[n] for n in names)))

    return Endpoint(_sending(run), lambda: set(names), name, model)


def _exported(folder: Path, name: str) -> Endpoint:
    served = ServedModel(folder)
    names = set(served.signatures[signatures.DEFAULT].inputs)
    if not names & {"bytes", "text"}:
        raise CnnkitError(f"{folder} does not take files. Give a model that cnnkit exported.")
    if name not in served.signatures:
        raise CnnkitError(f"{folder} gives no {name}. Export its model again.")
    return Endpoint(_sending(partial(served.run, name)), lambda: names, name)


def _portable(file: PortableModel, name: str) -> Endpoint:
    image, keys = file.spec.input.as_image(), [FEATURES] if name == FEATURES else file.served

    def wanted(outputs: Mapping[str, Any]) -> dict[str, Any]:
        return {key: outputs[key] for key in keys if key in outputs}

    def answer_pictures(paths: Files) -> Answers:
        read = partial(or_error, picture_reader(file.spec.input))
        for item in in_parallel(read, paths, large=True):
            yield item if isinstance(item, CnnkitError) else as_rows(wanted(file.run(item)))[0]

    send = _sending(lambda columns: wanted(file.outputs_for(*columns.values())))
    names = {"bytes" if image else file.spec.input.served_samples()[0]}
    return Endpoint(send, lambda: names, name, answer_pictures=answer_pictures if image else None)


def endpoint_of(given: Any, timeout: float = 60.0, signature: str = signatures.DEFAULT) -> Endpoint:
    if isinstance(given, str) and "://" in given:
        client = Client(given, timeout, signature=signature)
        return Endpoint(client.send, cache(client.inputs), signature, None, MOST_SENT_BYTES)
    if format_of(given):
        return _portable(PortableModel(given), signature)
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        if path.exists() and (folder := repository.version_folder(path)):
            return _exported(folder, signature)
        if not path.exists() and os.fspath(given) not in registry.names():
            raise MissingPathError(
                f"{given} does not exist. Give a run, a .keras file, an exported model, "
                "a trained network such as resnet50, or a URL such as "
                "http://127.0.0.1:8501/v1/models/NAME."
            )
    return _in_memory(registry.trained(given), signature)


def _decoded_here(endpoint: Endpoint, model: Model, paths: Files, ten_crop: bool) -> Answers:
    """Decode in threads, and trace only the network."""
    answer = inference.serving(model, ten_crop)
    read = partial(or_error, file_reader(model.spec.image))
    for start in range(0, len(paths), FILES_AT_ONCE):
        batch = list(in_parallel(read, paths[start : start + FILES_AT_ONCE]))
        rows: Iterator[Row] = iter(())
        if canvases := [item for item in batch if isinstance(item, np.ndarray)]:
            outputs = answer(np.stack(canvases))
            rows = iter(as_rows(signatures.chosen(model, endpoint.signature, outputs)))
        yield from (item if isinstance(item, CnnkitError) else next(rows) for item in batch)


def answers_for(endpoint: Endpoint, paths: Files, ten_crop: bool = False) -> Answers:
    """Yield each file's outputs, or the error that it gave."""
    if endpoint.answer_pictures:
        return endpoint.answer_pictures(paths)
    if (model := endpoint.model) and (ten_crop or model.spec.input.as_image()):
        return _decoded_here(endpoint, model, paths, ten_crop)
    return answer_files(endpoint.send, paths, FILES_AT_ONCE, endpoint.most_file_bytes)
