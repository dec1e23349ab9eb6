"""Running a SavedModel as TF Serving does."""

import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from cnnkit import batching, private
from cnnkit.errors import CnnkitError
from cnnkit.optional import tf

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"
_ROWS_AT_ONCE = 32


def first_line(error: BaseException) -> str:
    """Return an op's own complaint, without the trace that Python puts around it."""
    cause = error
    while isinstance(cause.__context__, tf.errors.OpError):
        cause = cause.__context__
    lines = [
        re.sub(r"\{\{.*?\}\}", "", line).strip()
        for line in getattr(cause, "message", str(cause)).splitlines()
    ]
    return next((line for line in lines if line and "root error(s)" not in line), "")[:500]


def warmup_requests(folder: Path) -> Iterator[Any]:
    path = folder / WARMUP_FILE
    for record in tf.data.TFRecordDataset([str(path)]) if path.exists() else ():
        yield PredictionLog.FromString(record.numpy()).predict_log.request


def _pieces(inputs: Mapping[str, np.ndarray], count: int) -> list[slice]:
    """Cut a batch by its rows' sizes, where those vary, and by their number."""
    sizes, most = np.zeros(count, int), batching.MOST_FILE_BYTES
    for name, values in inputs.items():
        if name in ("text", "words"):
            most = batching.MOST_TEXT_BYTES
        if values.dtype == object:
            sizes += np.reshape([len(item) for item in values.flat], (count, -1)).sum(1, int)
        else:
            sizes += values[0].nbytes
    groups = batching.by_size(range(count), sizes.item, _ROWS_AT_ONCE, most)
    return [slice(rows[0], rows[-1] + 1) for rows in groups]


class ServedModel:
    """A session on the saved graph, restored by the graph's own ops and fed by tensor name.

    `tf.saved_model.load` would rebuild Python objects instead, and so accepts exports whose
    variables the server cannot find.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            saved = private.parse_saved_model((folder / "saved_model.pb").read_bytes())
            (meta,) = (m for m in saved.meta_graphs if list(m.meta_info_def.tags) == ["serve"])
            self.signatures = meta.signature_def
            self._session = tf.compat.v1.Session(graph=tf.Graph())
            with self._session.graph.as_default():
                tf.import_graph_def(meta.graph_def, name="")
            assets = {
                asset.tensor_info.name: str(folder / "assets" / asset.filename)
                for asset in meta.asset_file_def
            }
            if meta.HasField("saver_def"):
                stored = {meta.saver_def.filename_tensor_name: str(folder / "variables/variables")}
                self._session.run(meta.saver_def.restore_op_name, assets | stored)
            if (start := "__saved_model_init_op") in self.signatures:
                self._session.run(self.signatures[start].outputs[start].name, assets)
        except (OSError, ValueError, DecodeError, tf.errors.OpError) as error:
            raise CnnkitError(f"{folder} is not a whole SavedModel: {first_line(error)}") from error

    def warm_up(self) -> None:
        """Replay the export's warm-up requests, so that the first real one is not slow."""
        path = self.folder / WARMUP_FILE
        try:
            for request in warmup_requests(self.folder):
                inputs = {name: tf.make_ndarray(value) for name, value in request.inputs.items()}
                self.run(request.model_spec.signature_name or "serving_default", inputs)
        except (ValueError, DecodeError, tf.errors.OpError) as error:
            raise CnnkitError(f"{path} has a request that fails: {first_line(error)}") from error

    def _run(self, fetches: Any, feeds: Any, deadline: float | None) -> dict[str, Any]:
        if deadline is None:
            return self._session.run(fetches, feeds)
        if (milliseconds := int(1000 * (deadline - time.monotonic()))) < 1:
            raise tf.errors.DeadlineExceededError(None, None, "Timed out waiting for notification")
        return self._session.run(
            fetches, feeds, tf.compat.v1.RunOptions(timeout_in_ms=milliseconds)
        )

    def run(
        self, signature: str, inputs: Mapping[str, np.ndarray], deadline: float | None = None
    ) -> dict[str, Any]:
        """Answer a batch, in pieces if it is long, so that memory does not grow with it.

        Args:
            deadline: When to give up, by `time.monotonic`.
        """
        definition = self.signatures[signature]
        fetches = {name: output.name for name, output in definition.outputs.items()}
        feeds = {definition.inputs[name].name: value for name, value in inputs.items()}
        tensors = [*definition.inputs.values(), *definition.outputs.values()]
        batched = all(t.tensor_shape.dim and t.tensor_shape.dim[0].size == -1 for t in tensors)
        lengths = {len(value) if value.ndim else 0 for value in feeds.values()}
        if not batched or len(lengths) != 1 or max(lengths) <= 1:
            return self._run(fetches, feeds, deadline)
        pieces = [
            self._run(fetches, {name: values[rows] for name, values in feeds.items()}, deadline)
            for rows in _pieces(inputs, max(lengths))
        ]
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in fetches}
