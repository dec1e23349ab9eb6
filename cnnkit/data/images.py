"""Pictures in an array."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import tensorflow as tf

from cnnkit.data import store
from cnnkit.data.examples import DIGEST_TYPE, Examples, digest
from cnnkit.errors import CnnkitError
from cnnkit.inputs import ImageInput, identity
from cnnkit.inputs.pixels import to_canvas


class ArrayImages(Examples):
    def __init__(self, origin: str, pixels: Any) -> None:
        super().__init__(origin)
        array = np.asarray(pixels)
        given = array.shape
        array = array[..., None] if array.ndim == 3 else array
        if array.ndim != 4 or array.shape[-1] not in (1, 3) or 0 in array.shape:
            raise CnnkitError(
                f"The images of {origin} must have shape (count, height, width), with or without "
                f"a last axis of 1 or 3 channels; got {given}."
            )
        if array.dtype != np.uint8:
            if array.dtype.kind not in "iuf":
                raise CnnkitError(f"The images of {origin} must be numbers; got {array.dtype}.")
            low, high = array.min(), array.max()
            if not (low >= 0 and high <= 255) or (array.dtype.kind == "f" and 0 < high <= 1):
                raise CnnkitError(
                    f"The images of {origin} must have raw pixel values, 0 to 255, since each "
                    f"model scales its own input; got {low:g} to {high:g}."
                )
            array = np.rint(array).astype("uint8")
        self._pixels = np.ascontiguousarray(array)

    def __len__(self) -> int:
        return len(self._pixels)

    @cached_property
    def digests(self) -> np.ndarray:
        return np.array([digest(picture) for picture in self._pixels], DIGEST_TYPE)

    @cached_property
    def identities(self) -> np.ndarray:
        batches = map(tf.constant, self._in_batches(np.arange(len(self))))
        return np.concatenate([identity.of_pictures(batch) for batch in batches])

    def proportions(self) -> float:
        return self._pixels.shape[2] / self._pixels.shape[1]

    def _in_batches(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        step = max(1, (1 << 24) // self._pixels[0].size)
        return (self._pixels[rows[i : i + step]] for i in range(0, len(rows), step))

    originals = _in_batches

    def _prepare(self, image: ImageInput) -> Iterable[store.Prepared]:
        for batch in self._in_batches(np.arange(len(self))):
            yield to_canvas(tf.constant(batch), image).numpy(), identity.UNKNOWN

    def _build_store(self, image: ImageInput) -> store.Store:
        if 2 * self._pixels[0].size < math.prod(image.canvas):
            # Small pictures are enlarged batch by batch: MNIST at AlexNet's size would be 12 GB.
            return store.MemoryStore(
                self._pixels, store.Findings(), partial(to_canvas, image=image)
            )
        return super()._build_store(image)
