"""Following an object through frames."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cnnkit import progress
from cnnkit.data import files_in
from cnnkit.data.example_files import named_errors
from cnnkit.errors import CnnkitError
from cnnkit.inputs.convert import portable_bytes
from cnnkit.serving.transport import Rejected
from cnnkit.workflows.endpoints import endpoint_of
from cnnkit.workflows.predict import Given


def track(
    target: Any, frames: Given | Iterable[Given], box: Sequence[float], timeout: float = 60.0
) -> np.ndarray:
    """Return the object's box in every frame, as rows of x, y, width and height.

    Each frame is compared with the one before it, which follows a changing object, and with the
    first, which stops small errors from adding up. The surer answer counts for more.

    Args:
        target: A tracknet: a model, a run folder, a `.keras` file, an export's folder, or its URL.
        frames: Files in order, or a folder whose files sort naturally.
        box: In the first frame, in pixels from its top left corner.

    >>> PIL.Image.new("RGB", (64, 64)).save("frame.png")
    >>> cnnkit.track(cnnkit.models.tracknet(), ["frame.png"] * 3, (20, 10, 12, 32)).shape
    (3, 4)
    """
    first_box = np.asarray(box, "float32")
    if first_box.shape != (4,) or not np.isfinite(first_box).all() or first_box[2:].min() < 1:
        raise CnnkitError(f"`box` must be x, y, width and height, at least 1x1; got {box}.")
    paths = files_in([frames] if isinstance(frames, str | os.PathLike) else frames)
    if not paths:
        raise CnnkitError("`frames` is empty. Give files, or a folder of them.")
    endpoint = endpoint_of(target, timeout)
    if endpoint.inputs() and "boxes" not in endpoint.inputs():
        raise CnnkitError(f"{getattr(target, 'name', target)} is not a tracker. Give a tracknet.")
    first = previous = named_errors(portable_bytes, paths[0])
    boxes = [first_box]
    with progress.bars() as bars:
        for path in bars.track(paths[1:], description="Tracking"):
            frame, last = named_errors(portable_bytes, path), boxes[-1]
            pairs = np.array([[first, frame], [previous, frame]], object)
            try:
                rows = endpoint.send(
                    {"bytes": pairs, "boxes": np.array([[first_box, last], [last, last]])}
                )
            except Rejected as error:
                raise CnnkitError(
                    f"{path}, or the frame before it, was rejected: {error}."
                ) from error
            found, scores = ([row[key] for row in rows] for key in ("box", "score"))
            boxes.append(np.average(found, 0, scores).astype("float32"))
            previous = frame
    return np.array(boxes)
