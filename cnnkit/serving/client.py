"""Sending files and sentences to a served model."""

import base64
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from cnnkit.data.example_files import in_parallel, named_errors
from cnnkit.errors import CnnkitError, require_at_least
from cnnkit.inputs import decode
from cnnkit.inputs.kinds import portable_bytes

# As base64, this stays well under the embedded server's limit.
_MOST_BATCH_BYTES = 24 << 20
_JSON = {"Content-Type": "application/json"}

Rows = list[dict[str, Any]]


class Rejected(CnnkitError):
    """The model could not answer a batch, for a reason that lies in one of its files."""


def answer_files(
    send: Callable[[list[bytes]], Rows], paths: Sequence[Path], batch_size: int
) -> Iterator[dict[str, Any]]:
    """Yield an answer for each file, in order. If a batch is rejected, find the file at fault."""

    def answer(batch: list[tuple[Path, bytes]]) -> Rows:
        try:
            return send([data for _, data in batch])
        except Rejected as error:
            if len(batch) == 1:
                raise CnnkitError(f"{batch[0][0]} was rejected: {error}.") from error
        middle = len(batch) // 2
        return answer(batch[:middle]) + answer(batch[middle:])

    batch: list[tuple[Path, bytes]] = []
    contents = in_parallel(lambda path: named_errors(portable_bytes, path), paths, batch_size)
    for path, data in zip(paths, contents, strict=True):
        size = len(data) + sum(len(earlier) for _, earlier in batch)
        if batch and (len(batch) == batch_size or size > _MOST_BATCH_BYTES):
            yield from answer(batch)
            batch = []
        batch.append((path, data))
    if batch:
        yield from answer(batch)


class Client:
    """Calls a model on TF Serving or on the embedded server, converting formats as needed.

    Args:
        url: Such as http://127.0.0.1:8501/v1/models/NAME, with or without /versions/N.
        timeout: Seconds to wait for each request.

    >>> _ = cnnkit.export(cnnkit.models.lenet5(), "repository/digits")
    >>> PIL.Image.new("L", (28, 28)).save("blank.tiff")
    >>> with cnnkit.serving.serve("repository", port=0, engine="embedded") as server:
    ...     sorted(cnnkit.serving.Client(server.urls["digits"]).predict(["blank.tiff"])[0])
    ['label', 'probabilities', 'score', 'top_labels', 'top_scores']
    """

    def __init__(self, url: str, timeout: float = 60.0, batch_size: int = 32) -> None:
        require_at_least("batch_size", batch_size, 1)
        self.url = url.rstrip("/").removesuffix(":predict")
        self.timeout, self.batch_size = timeout, batch_size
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
        """Return the default signature's input names, or "bytes" if the server will not say."""
        try:
            described = self._http.get(f"{self.url}/metadata").json()["metadata"]["signature_def"]
            return set(described["signature_def"]["serving_default"]["inputs"])
        except httpx.TransportError as error:
            raise self._unreachable(error) from error
        except (httpx.HTTPError, ValueError, LookupError, TypeError):
            return {"bytes"}

    def _unreachable(self, error: httpx.HTTPError) -> CnnkitError:
        if isinstance(error, httpx.TimeoutException):
            return CnnkitError(f"{self.url} did not answer in {self.timeout:g} seconds.")
        return CnnkitError(f"{self.url} cannot be reached ({error}). Is it served?")

    def send(self, columns: Mapping[str, np.ndarray]) -> Rows:
        """Return the served outputs for each row of the named inputs."""
        rows = list(zip(*(values.tolist() for values in columns.values()), strict=True))
        instances = [dict(zip(columns, row, strict=True)) if row[1:] else row[0] for row in rows]
        body = json.dumps(
            {"instances": instances}, default=lambda b: {"b64": base64.b64encode(b).decode()}
        )
        try:
            response = self._http.post(f"{self.url}:predict", content=body, headers=_JSON)
            reply = response.json()
            if response.is_success and len(reply["predictions"]) == len(rows):
                return reply["predictions"]
            message = " ".join(str(reply["error"]).split())[:300]
        except httpx.HTTPError as error:
            raise self._unreachable(error) from error
        except (ValueError, LookupError, TypeError) as error:
            raise CnnkitError(
                f"{self.url} answered HTTP {response.status_code}, and not as TF Serving does."
            ) from error
        if response.status_code in (400, 413) and "version label" not in message:
            raise Rejected(decode.reason(message, otherwise=message))
        raise CnnkitError(f"{self.url} answered HTTP {response.status_code}: {message}")

    def predict(self, paths: Iterable[str | os.PathLike[str]]) -> Rows:
        """Return the served outputs for each file, in the files' order."""

        def send(batch: list[bytes]) -> Rows:
            return self.send({"bytes": np.array(batch, object)})

        return list(answer_files(send, [Path(path) for path in paths], self.batch_size))
