"""Sending files and sentences to a served model."""

import base64
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from cnnkit import batching
from cnnkit.data.example_files import file_size, in_parallel, or_error
from cnnkit.errors import CnnkitError, require_at_least
from cnnkit.inputs import decode
from cnnkit.inputs.convert import InMemory
from cnnkit.inputs.reading import portable_bytes
from cnnkit.serving.signatures import DEFAULT

# As base64, this stays under the embedded server's limit.
MOST_SENT_BYTES = 45 << 20
_JSON = {"Content-Type": "application/json"}

Row = dict[str, Any]
Rows = list[Row]
# For each input, its outputs or the reason why it has none.
Answers = Iterator[Row | CnnkitError]
# An input's name in messages, and its bytes or the reason why it has none.
Item = tuple[object, bytes | CnnkitError]


class Rejected(CnnkitError):
    """The model could not answer a batch, for a reason that lies in one of its inputs."""


def answer_items(
    send: Callable[[list[bytes]], Rows], items: Iterable[Item], most_items: int, most_bytes: int
) -> Answers:
    """Answer in batches and in order. A batch that is rejected is halved, to find the fault."""

    def answer(batch: list[tuple[object, bytes]]) -> list[Row | CnnkitError]:
        try:
            return [*send([data for _, data in batch])] if batch else []
        except Rejected as error:
            if len(batch) == 1:
                return [CnnkitError(f"{batch[0][0]} was rejected: {error}.")]
        middle = len(batch) // 2
        return answer(batch[:middle]) + answer(batch[middle:])

    def size(item: Item) -> int:
        return len(item[1]) if isinstance(item[1], bytes) else 0

    for batch in batching.by_size(items, size, most_items, most_bytes):
        rows = iter(answer([(name, data) for name, data in batch if isinstance(data, bytes)]))
        yield from (next(rows) if isinstance(data, bytes) else data for _, data in batch)


def answer_files(
    send: Callable[[Mapping[str, np.ndarray]], Rows],
    paths: Sequence[Path | InMemory],
    batch_size: int,
    most_bytes: float = math.inf,
) -> Answers:
    """Answer for files, of which few are in memory at once. One over `most_bytes` is shrunk."""
    read = partial(or_error, partial(portable_bytes, most_bytes=most_bytes))
    for some in batching.by_size(paths, file_size, batch_size, batching.MOST_FILE_BYTES):
        yield from answer_items(
            lambda batch: send({"bytes": np.array(batch, object)}),
            zip(some, in_parallel(read, some, large=True), strict=True),
            batch_size,
            batching.MOST_FILE_BYTES,
        )


def require_an_answer(answers: Sequence[object]) -> None:
    errors = [answer for answer in answers if isinstance(answer, CnnkitError)]
    if errors and len(errors) == len(answers):
        raise errors[0]


def _message(response: httpx.Response) -> str:
    """Return a server's own words for an error. A proxy's are a page of text."""
    try:
        text = str(response.json()["error"])
    except (ValueError, LookupError, TypeError):
        text = re.sub(r"<[^<>]*>", " ", response.text[:10_000])
    return " ".join(text.split())[:300] or response.reason_phrase


class Client:
    """Calls a model on TF Serving or on the embedded server, converting formats as needed.

    Args:
        url: Such as http://127.0.0.1:8501/v1/models/NAME, with or without /versions/N.
        timeout: Seconds to wait for each request.
        signature: "serving_default", or "features" for the pooled features alone.

    >>> _ = cnnkit.export(cnnkit.models.lenet5(), "repository/digits")
    >>> PIL.Image.new("L", (28, 28)).save("blank.tiff")
    >>> with cnnkit.serving.serve("repository", port=0, engine="embedded") as server:
    ...     sorted(cnnkit.serving.Client(server.urls["digits"]).predict(["blank.tiff"])[0])
    ['label', 'probabilities', 'score', 'top_labels', 'top_scores']
    """

    def __init__(
        self, url: str, timeout: float = 60.0, batch_size: int = 32, signature: str = DEFAULT
    ) -> None:
        require_at_least("batch_size", batch_size, 1)
        self.url = url.rstrip("/").removesuffix(":predict")
        self.timeout, self.batch_size, self.signature = timeout, batch_size, signature
        try:
            parts = httpx.URL(self.url)
        except httpx.InvalidURL:
            parts = httpx.URL()
        if parts.scheme not in ("http", "https") or "/v1/models/" not in parts.path:
            raise CnnkitError(f"{url} is not a model's URL: http://HOST:PORT/v1/models/NAME.")
        # A proxy from the environment could not reach this machine's own server.
        local = parts.host in ("localhost", "127.0.0.1", "::1")
        self._http = httpx.Client(timeout=timeout, trust_env=not local)

    def inputs(self) -> set[str]:
        """Return the default signature's input names, or none if the server will not say."""
        try:
            response = self._http.get(f"{self.url}/metadata")
        except httpx.HTTPError as error:
            raise self._unreachable(error) from error
        with suppress(ValueError, LookupError, TypeError):
            described = response.json()["metadata"]["signature_def"]["signature_def"]
            return set(described[DEFAULT]["inputs"])
        # A gateway may pass on predictions only, but this much is the server's own word.
        if "servable" in (message := _message(response)).lower():
            raise self._refused(response, message)
        return set()

    def _refused(self, response: httpx.Response, message: str) -> CnnkitError:
        return CnnkitError(f"{self.url} answered HTTP {response.status_code}: {message}")

    def _unreachable(self, error: httpx.HTTPError) -> CnnkitError:
        if isinstance(error, httpx.TimeoutException):
            return CnnkitError(f"{self.url} did not answer in {self.timeout:g} seconds.")
        return CnnkitError(f"{self.url} cannot be reached ({error}). Is it served?")

    def send(self, columns: Mapping[str, np.ndarray]) -> Rows:
        """Return the served outputs for each row of the named inputs."""
        rows = list(zip(*(values.tolist() for values in columns.values()), strict=True))
        instances = [dict(zip(columns, row, strict=True)) if row[1:] else row[0] for row in rows]
        request = {"signature_name": self.signature, "instances": instances}
        body = json.dumps(request, default=lambda b: {"b64": base64.b64encode(b).decode()})
        try:
            response = self._http.post(f"{self.url}:predict", content=body, headers=_JSON)
        except httpx.HTTPError as error:
            raise self._unreachable(error) from error
        if response.is_success:
            with suppress(ValueError, LookupError, TypeError):
                if len(predictions := response.json()["predictions"]) == len(rows):
                    return predictions
            raise CnnkitError(
                f"{self.url} answered HTTP {response.status_code}, and not as TF Serving does."
            )
        message = _message(response)
        if response.status_code in (400, 413) and "version label" not in message:
            raise Rejected(decode.reason(message, otherwise=message))
        raise self._refused(response, message)

    def predict(self, paths: Iterable[str | os.PathLike[str]]) -> Rows:
        """Return the served outputs for each file, in the files' order.

        A file that cannot be answered has only `error`. If that is so of all, it is raised.
        """
        files = [Path(path) for path in paths]
        rows = list(answer_files(self.send, files, self.batch_size, MOST_SENT_BYTES))
        require_an_answer(rows)
        return [{"error": str(row)} if isinstance(row, CnnkitError) else row for row in rows]
