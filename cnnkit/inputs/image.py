"""A picture as a model's input."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from cnnkit.errors import CnnkitError
from cnnkit.inputs import depth
from cnnkit.inputs.base import Input, Network, Outputs, Signature, Tensors
from cnnkit.inputs.pixels import bytes_to_canvas, sample_pictures, samples, to_canvas
from cnnkit.ops import framing
from cnnkit.optional import tf

if TYPE_CHECKING:
    from cnnkit.data import Split
    from cnnkit.data.examples import Examples

# An input is never longer than this many times its breadth. Longer pictures are squeezed.
_MOST_ELONGATION = 8


@dataclass(frozen=True)
class ImageInput(Input):
    """How a picture becomes a model's input.

    Attributes:
        shape: The model's input, as (height, width, channels).
        resize: The size that pictures are brought to. If it is at least `shape`, the picture
            fills it and the input is a crop (256, then 227). If it is smaller, the whole picture
            fits inside it and is padded with black (28, then 32).
        framing: "centre" keeps a picture's proportions, as above. "stretch" brings all of it to
            `resize`. "digit" finds one drawn figure, and sizes and centres it as MNIST did.
        value_range: The values that are black and white in a picture of more than 8 bits. Training
            takes it from the data.
    """

    kind = tensor_name = "image"
    noun = "pictures"
    is_scaled = is_augmented = True

    shape: tuple[int, int, int]
    resize: tuple[int, int]
    framing: str = "centre"
    value_range: depth.ValueRange | None = None

    def __post_init__(self) -> None:
        sizes_known = all(isinstance(size, Integral) and size > 0 for size in self.shape)
        if len(self.shape) != 3 or not sizes_known or self.shape[2] not in (1, 3):
            raise CnnkitError(
                "`input_shape` must be (height, width, channels) with 1 or 3 channels; "
                f"got {self.shape}."
            )
        margins = [size - side for size, side in zip(self.resize, self.shape, strict=False)]
        if len(self.resize) != 2 or min(self.resize) < 1 or margins[0] * margins[1] < 0:
            raise CnnkitError(
                f"`resize` must be a (height, width) that is all above or all below "
                f"{self.shape[:2]}; got {self.resize}."
            )

    @property
    def padded(self) -> bool:
        return self.resize[0] < self.shape[0] or self.resize[1] < self.shape[1]

    @property
    def canvas(self) -> tuple[int, int, int]:
        """The shape of a prepared picture, which augmentations start from."""
        return self.shape if self.padded else (*self.resize, self.shape[2])

    @property
    def crop(self) -> tuple[int, int]:
        return self.shape[:2]

    def reshaped(self, shape: Iterable[int] | None) -> ImageInput:
        """Return this input with another shape, and its margin in the same proportion."""
        if shape is None:
            return self
        new: Any = tuple(shape)
        ImageInput(new, new[:2])  # Refuses a malformed shape before it is used in arithmetic.
        height, width = (round(new[i] * self.resize[i] / self.shape[i]) for i in (0, 1))
        return replace(self, shape=(int(new[0]), int(new[1]), int(new[2])), resize=(height, width))

    def whole(self) -> ImageInput:
        """Return an input of this shape that cuts nothing off a picture."""
        return self if self.padded else replace(self, resize=self.crop, framing="stretch")

    def in_proportion(self, ratio: float, stride: int, least_side: int | None) -> ImageInput:
        """Return this input, about `ratio` times as wide as it is high.

        It keeps its area, unless that takes a side under `least_side`, which is by default its own.
        Each side changes by a multiple of `stride`.
        """
        height, width, channels = self.shape
        if abs(math.log(ratio * height / width)) < 0.1:
            return self
        ratio = min(max(ratio, 1 / _MOST_ELONGATION), _MOST_ELONGATION)
        tall = max(
            math.sqrt(height * width / ratio), least_side or height, (least_side or width) / ratio
        )
        pairs = (height, tall), (width, tall * ratio)
        sides = (own + stride * round((wanted - own) / stride) for own, wanted in pairs)
        return self.reshaped((*sides, channels))

    def in_words(self) -> str:
        is_whole = self.padded or (self.framing == "stretch" and self.canvas == self.shape)
        sides = "x".join(map(str, self.shape))
        scale = ", with {:g} as black and {:g} as white".format(*self.value_range or (0, 0))
        part = "all" if is_whole else "the centre"
        return f"{part} of each picture, at {sides}{scale if self.value_range else ''}"

    def as_image(self) -> ImageInput:
        return self

    @classmethod
    def measures(cls, split: Split) -> dict[str, Any]:
        heights, widths = np.reshape(split.examples.sizes(split.rows), (-1, 2)).T
        return {"width": widths, "height": heights}

    def builder_arguments(self, split: Split) -> dict[str, Any]:
        """A network for scenes takes the pictures' own size, up to its default one."""
        if self.framing != "stretch":
            return {}
        size = np.median([picture.shape[-3:-1] for picture in split.sample(500).pixels()], 0)
        size *= min(1, max(self.crop) / size.max())
        return {"input_shape": (*(max(16, 4 * round(side / 4)) for side in size), self.shape[2])}

    def with_range_of(self, examples: Examples) -> ImageInput:
        return replace(self, value_range=examples.value_range or self.value_range)

    def for_training(self, whole: bool) -> ImageInput:
        # Cropping each picture to its ink would harm other data.
        plain = replace(self, framing="centre") if self.framing == "digit" else self
        return plain.whole() if whole else plain

    def to_input(self, canvases: tf.Tensor) -> tf.Tensor:
        return tf.cast(framing.centre(canvases, *self.crop), tf.float32)

    def accepted(self, batch: Any) -> Any:
        return (
            framing.as_input(batch, self.shape, self.resize) if hasattr(batch, "shape") else batch
        )

    def from_array(self, batch: np.ndarray) -> np.ndarray:
        """Scale an array that is not in 0..255 already: deep integers, or floats such as 0..1."""
        if self.value_range is None or batch.dtype == np.uint8 or not batch.size:
            return batch
        white = self.value_range[1]
        may_be_scaled = batch.dtype.kind == "f" and batch.min() >= 0 and batch.max() <= 255
        if may_be_scaled and (white > 16 or batch.max() > 1.5 * white):
            return batch
        return depth.to_eight_bits(batch.astype("float32"), self.value_range).numpy()

    def answering(self, ten_crop: bool) -> Callable[[Network, tf.Tensor], tf.Tensor]:
        if not ten_crop:
            return self.answer
        if self.canvas != self.shape:
            return partial(_ten_cropped, self.crop, self.resize)
        if self.framing != "stretch":
            raise CnnkitError("Ten-crop needs a model that crops its pictures; this one does not.")
        # The whole picture is enlarged as 224 is to 256, and the crops together cover it.
        return partial(_ten_cropped, self.crop, [round(side * 8 / 7) for side in self.crop])

    def signature(self, network: Network, outputs: Outputs, ten_crop: bool) -> Signature:
        answer = self.answering(ten_crop)

        def served(encoded: tf.Tensor) -> Tensors:
            canvases = tf.map_fn(
                lambda data: bytes_to_canvas(data, self),
                encoded,
                fn_output_signature=tf.TensorSpec(self.canvas, self.canvas_dtype),
                # Each may hold a full-size photo in memory.
                parallel_iterations=1 if tf.executing_eagerly() else 4,
            )
            return outputs(answer(network, canvases))

        return Signature([tf.TensorSpec((None,), tf.string, "bytes")], served, [samples()])

    def portable_signature(self, network: Network, outputs: Outputs) -> Signature:
        def served(pictures: tf.Tensor) -> Tensors:
            return outputs(self.answer(network, to_canvas(pictures, self)))

        any_size = tf.TensorSpec((None, None, None, 3), tf.uint8, self.tensor_name)
        return Signature([any_size], served, [sample_pictures()])

    def portable_notes(self) -> dict[str, Any]:
        return {"value_range": self.value_range} if self.value_range else {}


def _ten_cropped(
    crop: Sequence[int], size: Sequence[int], network: Network, canvases: tf.Tensor
) -> tf.Tensor:
    """Average over the centre, the four corners and their mirror images."""
    if canvases.shape[1:3] != size:
        canvases = tf.image.resize(canvases, size)
    bottom, right = size[0] - crop[0], size[1] - crop[1]
    corners = [(0, 0), (0, right), (bottom, 0), (bottom, right), (bottom // 2, right // 2)]

    def with_mirror(corner: tf.Tensor) -> tf.Tensor:
        crops = tf.slice(canvases, (0, corner[0], corner[1], 0), (-1, *crop, canvases.shape[3]))
        both = network(tf.cast(tf.concat([crops, tf.reverse(crops, [2])], 0), tf.float32))
        return tf.add_n(tf.split(both, 2))

    # One corner at a time, so that memory is twice a plain batch's and not ten times.
    sums = tf.map_fn(
        with_mirror, tf.constant(corners), fn_output_signature=tf.float32, parallel_iterations=1
    )
    return tf.reduce_sum(sums, 0) / 10
