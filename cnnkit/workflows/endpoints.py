"""A model to ask, wherever it is: here, in an export, or on a server."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from cnnkit.errors import CnnkitError, MissingPathError
from cnnkit.inputs import decode
from cnnkit.models import inference, storage
from cnnkit.models.model import Model
from cnnkit.serving import repository, rest, signatures
from cnnkit.serving.client import MOST_SENT_BYTES, Client, Rejected, Rows
from cnnkit.serving.session import ServedModel, first_line

Columns = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Endpoint:
    """`send` answers a batch as `serving_default` does, and `inputs` names its inputs, if known."""

    send: Callable[[Columns], Rows]
    inputs: Callable[[], set[str]]
    model: Model | None = None
    most_file_bytes: float = math.inf


def as_rows(outputs: Mapping[str, Any]) -> Rows:
    """Return each example's outputs. Numbers stay in arrays, which take an eighth of the memory."""
    columns = {
        name: values if values.ndim > 1 and values.dtype != object else rest.plain(name, values)
        for name, values in outputs.items()
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _sending(run: Callable[[Columns], Mapping[str, Any]]) -> Callable[[Columns], Rows]:
    def send(columns: Columns) -> Rows:
        try:
            return as_rows(run(columns))
        except (tf.errors.InvalidArgumentError, UnicodeDecodeError) as error:
            raise Rejected(decode.reason(str(error), first_line(error))) from error

    return send


def _in_memory(model: Model) -> Endpoint:
    signature = signatures.default(model)
    names = [spec.name for spec in signature.inputs]

    def run(columns: Columns) -> Mapping[str, Any]:
        graph = inference.cached_graph(
            model, "served", lambda: inference.for_inference(signature.function, signature.inputs)
        )
        return {key: value.numpy() for key, value in graph(*(columns[n] for n in names)).items()}

    return Endpoint(_sending(run), lambda: set(names), model)


def endpoint_of(given: Any, timeout: float = 60.0) -> Endpoint:
    if isinstance(given, str) and "://" in given:
        client = Client(given, timeout)
        return Endpoint(client.send, cache(client.inputs), most_file_bytes=MOST_SENT_BYTES)
    if isinstance(given, str | os.PathLike):
        if not Path(given).expanduser().exists():
            raise MissingPathError(
                f"{given} does not exist. Give a run, a .keras file, an exported model's folder, "
                "or a URL such as http://127.0.0.1:8501/v1/models/NAME."
            )
        if folder := repository.version_folder(Path(given).expanduser()):
            served = ServedModel(folder)
            names = set(served.signatures[signatures.DEFAULT].inputs)
            if not names & {"bytes", "text"}:
                raise CnnkitError(
                    f"{folder} does not take files. Give a model that cnnkit exported."
                )
            return Endpoint(_sending(lambda c: served.run(signatures.DEFAULT, c)), lambda: names)
    return _in_memory(storage.model_from(given))
