"""From two frames and their boxes to a tracker's input, and from its map back to a box.

A box is (x, y, width, height) in pixels, with (0, 0) at the top left corner of the frame.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cnnkit.augment.base import Augmentation
from cnnkit.augment.moving_objects import MovingObjects
from cnnkit.errors import CnnkitError
from cnnkit.inputs import decode
from cnnkit.inputs.base import Input, Network, Outputs, Signature, Tensors
from cnnkit.inputs.image import ImageInput
from cnnkit.inputs.pixels import samples
from cnnkit.optional import tf

if TYPE_CHECKING:
    from cnnkit.data import Split

_PAIRS_AT_ONCE = 32


@dataclass(frozen=True)
class FramePairInput(Input):
    """Two RGB patches as six channels: the older frame's, with the target in its middle, then the
    newer frame's. Each covers `context` times the height and the width of the target's box.
    """

    kind = tensor_name = "frames"
    noun = "pictures"

    shape: tuple[int, int, int]
    context: float = 2.0

    def reshaped(self, shape: Iterable[int] | None) -> FramePairInput:
        new: Any = self.shape if shape is None else tuple(shape)
        if len(new) != 3 or new[2] != 6 or any(side % 16 or side < 16 for side in new[:2]):
            raise CnnkitError(
                f"`input_shape` must be (height, width, 6), in multiples of 16; got {new}."
            )
        return FramePairInput(new, self.context)

    def in_words(self) -> str:
        return f"pairs of {self.shape[0]}x{self.shape[1]} patches"

    @property
    def stored(self) -> ImageInput:
        """Training pairs are made from photos of this form."""
        return ImageInput((160, 160, 3), (160, 160))

    def own_augmentations(self) -> list[Augmentation]:
        return [MovingObjects(self.shape, self.context)]

    def to_input(self, canvases: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(canvases, (None, *self.shape))

    _augmented = to_input

    def batches(self, split: Split) -> Iterator[Any]:
        fetch, places = self.fetch(split, self.own_augmentations()), tf.range(len(split))
        noise = self.fixed_noise(len(split))
        for start in range(0, len(split), _PAIRS_AT_ONCE):
            yield fetch(*(rows[start : start + _PAIRS_AT_ONCE] for rows in (places, noise)))

    def signature(self, network: Network, outputs: Outputs, ten_crop: bool) -> Signature:
        answer = self.answering(ten_crop)

        def served(encoded: tf.Tensor, boxes: tf.Tensor) -> Tensors:
            boxes = tf.ensure_shape(boxes, (None, 2, 4))
            patches = _patches(tf.ensure_shape(encoded, (None, 2)), boxes, self)
            found = outputs(answer(network, patches))
            return found | {"box": moved(boxes[:, 1], found["offset"], self)}

        inputs = [
            tf.TensorSpec((None, 2), tf.string, "bytes"),
            tf.TensorSpec((None, 2, 4), name="boxes"),
        ]
        boxes = np.full((1, 2, 4), (20, 10, 16, 24), "float32")
        return Signature(inputs, served, [samples()[[[1, 1]]], boxes])

    def portable_signature(self, network: Network, outputs: Outputs) -> Signature:
        raise CnnkitError(
            "A tracker cuts its own patches from the frames, which only a SavedModel can do. "
            "Export it to a folder such as saved_models/NAME."
        )


def cut(data: tf.Tensor, box: tf.Tensor, pair: FramePairInput) -> tf.Tensor:
    """Return the patch about a box of an encoded frame. It is black beyond the frame."""
    sound = tf.reduce_all(tf.math.is_finite(box)) & tf.reduce_all(box[2:] >= 1)
    data = decode.require(sound, "a box must be x, y, width and height, at least 1x1", data)
    corner, size = tf.reverse(box[:2], [0]), tf.reverse(box[2:], [0])
    scale = tf.constant(pair.shape[:2], tf.float32) / (pair.context * size)
    return tf.raw_ops.ScaleAndTranslate(
        images=decode.decode_image(data)[None],
        size=pair.shape[:2],
        scale=scale,
        translation=-(corner - (pair.context - 1) / 2 * size) * scale,
        kernel_type="triangle",
    )[0]


def _patches(encoded: tf.Tensor, boxes: tf.Tensor, pair: FramePairInput) -> tf.Tensor:
    """Take (batch, 2) files and (batch, 2, 4) boxes, the older of each first."""

    def both(row: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        return tf.concat([cut(row[0][i], row[1][i], pair) for i in (0, 1)], -1)

    return tf.map_fn(both, (encoded, boxes), fn_output_signature=tf.float32)


def moved(boxes: tf.Tensor, offsets: tf.Tensor, pair: FramePairInput) -> tf.Tensor:
    return tf.concat([boxes[:, :2] + offsets * pair.context * boxes[:, 2:], boxes[:, 2:]], 1)
