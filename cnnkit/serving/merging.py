"""Running requests that arrive together as one batch, by the rules of TF Serving's batcher."""

import re
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import numpy as np
from grpc import StatusCode

from cnnkit.serving.refusals import RequestError
from cnnkit.serving.session import ServedModel

# In a version's folder. A model without it is not batched.
PARAMETERS_FILE = "batching_params.pbtxt"
OWN_PARAMETERS = Path(__file__).with_name(PARAMETERS_FILE)
type Inputs = Mapping[str, np.ndarray]


def _parameters(folder: Path) -> dict[str, str]:
    """tensorflow-serving-api does not have this file's message, whose fields are all scalars."""
    text = re.sub("#.*", "", (folder / PARAMETERS_FILE).read_text("utf-8", "replace"))
    return dict(re.findall(r"(\w+)\s*:?\s*(?:\{\s*value\s*)?:\s*(\w+)", text))


class Merger:
    """Stands for a model. The first request of a batch waits for others, and runs them all."""

    def __init__(self, model: ServedModel) -> None:
        parameters = _parameters(model.folder)
        self._model, self.signatures = model, model.signatures
        self._most_rows = int(parameters.get("max_batch_size", 1000))
        self._wait = int(parameters.get("batch_timeout_micros", 0)) / 1e6
        self._pads = parameters.get("pad_variable_length_inputs") == "true"
        self._lock = threading.Lock()
        self._open: dict[str, list[tuple[Inputs, int, Future[Any]]]] = {}

    def _rows(self, inputs: Inputs) -> int:
        if not all(values.ndim for values in inputs.values()):
            raise RequestError("Batching Run() input tensors must have at least one dimension")
        rows, *others = {len(values) for values in inputs.values()}
        if others:
            raise RequestError("Batching Run() input tensors must have equal 0th-dimension size")
        if rows > self._most_rows:
            raise RequestError(
                f"Task size {rows} is larger than maximum input batch size {self._most_rows}"
            )
        return rows

    def _joined(self, name: str, parts: list[np.ndarray]) -> np.ndarray:
        if len(shapes := {part.shape[1:] for part in parts}) == 1:
            return np.concatenate(parts)
        if not self._pads or len(set(map(len, shapes))) > 1:
            raise RequestError(
                f"Tensors with name '{name}' from different tasks have different shapes and "
                "padding is turned off.",
                StatusCode.FAILED_PRECONDITION,
            )
        largest, padded = np.max([*shapes], 0), list[np.ndarray]()
        for part in parts:
            gaps: list[int] = (largest - part.shape[1:]).tolist()
            margins = [(0, gap) for gap in (0, *gaps)]
            # TF Serving pads with a tensor's first value, and not with 0.
            padded.append(np.pad(part, margins, constant_values=part.flat[0]))
        return np.concatenate(padded)

    def _answer(self, signature: str, deadline: float | None) -> None:
        with self._lock:
            requests, counts, replies = zip(*self._open.pop(signature), strict=True)
        try:
            inputs = {
                name: self._joined(name, [own[name] for own in requests]) for name in requests[0]
            }
            outputs = self._model.run(signature, inputs, deadline)
            if any(np.shape(values)[:1] != (sum(counts),) for values in outputs.values()):
                raise RequestError(
                    "Batched output tensor's 0th dimension does not equal the sum of the 0th "
                    "dimension sizes of the input tensors",
                    StatusCode.FAILED_PRECONDITION,
                )
        except Exception as error:  # A batch has one status, which each of its requests gets.
            for reply in replies:
                reply.set_exception(error)
            return
        for reply, count, end in zip(replies, counts, np.cumsum(counts), strict=True):
            reply.set_result({name: values[end - count : end] for name, values in outputs.items()})

    def run(self, signature: str, inputs: Inputs, deadline: float | None) -> dict[str, Any]:
        rows, reply = self._rows(inputs), Future[Any]()
        with self._lock:
            batch = self._open.setdefault(signature, [])
            batch.append((inputs, rows, reply))
            is_first = len(batch) == 1
        if is_first:
            time.sleep(self._wait)
            self._answer(signature, deadline)
        return reply.result()
