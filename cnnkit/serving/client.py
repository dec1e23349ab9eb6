"""Sending files and sentences to a served model."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cnnkit import batching
from cnnkit.data.example_files import file_size, in_parallel, or_error
from cnnkit.errors import CnnkitError, require_at_least
from cnnkit.inputs.convert import InMemory
from cnnkit.inputs.reading import portable_bytes
from cnnkit.serving.grpc_client import Grpc
from cnnkit.serving.rest_client import Rest
from cnnkit.serving.signatures import ABOUT, DEFAULT
from cnnkit.serving.transport import Columns, Refused, Rejected, Row, Rows

# As base64, this stays under the embedded server's limit.
MOST_SENT_BYTES = 45 << 20

# For each input, its outputs or the reason why it has none.
type Answers = Iterator[Row | CnnkitError]
# An input's name in messages, and its bytes or the reason why it has none.
type Item = tuple[object, bytes | CnnkitError]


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
    send: Callable[[Columns], Rows],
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


class Client:
    """Calls a model on TF Serving or on the embedded server, converting formats as needed.

    Args:
        url: Such as http://127.0.0.1:8501/v1/models/NAME or grpc://127.0.0.1:8500/NAME. Either may
            end in /versions/N or /labels/LABEL. For gRPC with TLS, begin with grpcs://.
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
        if not 0 < timeout < math.inf:
            raise CnnkitError(f"`timeout` must be a number of seconds above 0; got {timeout}.")
        self._transport = (Grpc if url.startswith("grpc") else Rest)(url.rstrip("/"), timeout)
        self.url, self.batch_size, self.signature = self._transport.url, batch_size, signature

    def status(self) -> dict[int, str]:
        """Return each version's state, such as "AVAILABLE" or "END", the highest first."""
        return {int(own["version"]): own["state"] for own in self._transport.status()}

    def metadata(self) -> dict[str, Any]:
        """Return each signature's `inputs` and `outputs`, with their types and shapes."""
        return {name: own for name, own in self._transport.signatures().items() if name[:2] != "__"}

    def about(self) -> dict[str, Any]:
        """Return the model's `task`, its kind of `input`, and its class names as `labels`."""
        if ABOUT not in self.metadata():
            raise CnnkitError(f"{self.url} does not say what it is. Export its model again.")
        return self._transport.predict(ABOUT, {"rows": np.zeros(1, "int32")})[0]

    def inputs(self) -> set[str]:
        """Return the default signature's input names, or none if the server will not say."""
        try:
            return set(self.metadata().get(DEFAULT, {}).get("inputs", ()))
        except Refused as error:
            # A gateway may pass on predictions only, but this much is the server's own word.
            if "servable" in str(error).removeprefix(self.url).lower():
                raise
            return set()

    def send(self, columns: Columns) -> Rows:
        """Return the served outputs for each row of the named inputs."""
        return self._transport.predict(self.signature, columns)

    def predict(self, paths: Iterable[str | os.PathLike[str]]) -> Rows:
        """Return the served outputs for each file, in the files' order.

        A file that cannot be answered has only `error`. If that is so of all, it is raised.
        """
        files = [Path(path) for path in paths]
        rows = list(answer_files(self.send, files, self.batch_size, MOST_SENT_BYTES))
        require_an_answer(rows)
        return [{"error": str(row)} if isinstance(row, CnnkitError) else row for row in rows]
