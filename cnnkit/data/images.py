"""Pictures in memory: one array, or a list of arrays of several sizes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from cnnkit.data import store
from cnnkit.data.examples import DIGEST_TYPE, Examples, digest
from cnnkit.errors import CnnkitError
from cnnkit.inputs import ImageInput, depth, identity
from cnnkit.inputs.pixels import to_canvas
from cnnkit.optional import tf


def _checked(origin: str, pixels: Any) -> np.ndarray:
    array = np.asarray(pixels)
    given = array.shape
    array = array[..., None] if array.ndim == 3 else array
    if array.ndim != 4 or array.shape[-1] not in (1, 3) or 0 in array.shape:
        raise CnnkitError(
            f"The images of {origin} must have shape (count, height, width), with or without "
            f"a last axis of 1 or 3 channels; got {given}."
        )
    if array.dtype.kind not in "iufb":
        raise CnnkitError(f"The images of {origin} must be numbers; got {array.dtype}.")
    if array.dtype.kind == "f" and not np.isfinite([array.min(), array.max()]).all():
        raise CnnkitError(f"The images of {origin} have values that are NaN or infinite.")
    return np.ascontiguousarray(array * np.uint8(255) if array.dtype == bool else array)


class ArrayImages(Examples):
    def __init__(self, origin: str, pixels: Any, names: Sequence[str] = ()) -> None:
        super().__init__(origin, names)
        self._pixels: Any = _checked(origin, pixels)

    def __len__(self) -> int:
        return len(self._pixels)

    def _raw(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        step = max(1, (1 << 24) // self._pixels[0].size)
        return (self._pixels[rows[i : i + step]] for i in range(0, len(rows), step))

    def _own_range(self) -> depth.ValueRange | None:
        found = depth.range_of(picture for picture in self._pixels if picture.dtype != np.uint8)
        return None if found == depth.EIGHT_BITS else found

    @property
    def _rows(self) -> np.ndarray:
        return np.arange(len(self))

    def _eight_bit(self, rows: np.ndarray, scale: depth.ValueRange | None) -> Iterator[np.ndarray]:
        scale = scale or self.value_range or depth.EIGHT_BITS
        for batch in self._raw(rows):
            is_deep = batch.dtype != np.uint8
            yield depth.to_eight_bits(batch.astype("float32"), scale).numpy() if is_deep else batch

    def originals(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        return self._eight_bit(rows, None)

    def _exact(self) -> Iterator[np.ndarray]:
        """Yield all the pictures, by values that do not depend on any other picture."""
        return self._raw(self._rows) if self.value_range else self.originals(self._rows)

    @cached_property
    def digests(self) -> np.ndarray:
        return np.array([digest(one) for batch in self._exact() for one in batch], DIGEST_TYPE)

    @cached_property
    def identities(self) -> np.ndarray:
        def of_batch(batch: np.ndarray) -> Any:
            if batch.dtype == np.uint8:
                return identity.of_pictures(tf.constant(batch))
            return depth.identities(batch)

        return np.concatenate([*map(of_batch, self._exact())])

    def sizes(self, rows: np.ndarray) -> list[tuple[int, int]]:
        return [self._pixels[row].shape[:2] for row in rows]

    def _prepare(self, image: ImageInput) -> Iterable[store.Prepared]:
        prepare = partial(to_canvas, image=image)
        if image.framing == "digit":  # It has a hundred ops for each picture.
            prepare = tf.function(prepare, reduce_retracing=True, autograph=False)
        for batch in map(tf.constant, self._eight_bit(self._rows, image.value_range)):
            yield prepare(batch).numpy(), identity.UNKNOWN

    def _build_store(self, image: ImageInput) -> store.Store:
        if isinstance(self._pixels, list) or 2 * self._pixels[0].size >= math.prod(image.canvas):
            return super()._build_store(image)
        # Small pictures are enlarged batch by batch: MNIST at AlexNet's size would be 12 GB.
        pixels = self._pixels
        if pixels.dtype != np.uint8:
            pixels = np.concatenate([*self._eight_bit(self._rows, image.value_range)])
        return store.MemoryStore(pixels, store.Findings(), partial(to_canvas, image=image))


class ListedImages(ArrayImages):
    """Pictures of several sizes, each an array of its own."""

    def __init__(self, origin: str, pictures: Sequence[np.ndarray]) -> None:
        Examples.__init__(self, origin)
        self._pixels = [_checked(origin, picture[None])[0] for picture in pictures]

    def _raw(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        return (self._pixels[row][None] for row in rows)
