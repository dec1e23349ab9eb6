from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops


def _shifts(size: int) -> np.ndarray:
    """Return 1 at (place, template cell, shift) where the shifted template's cell is there."""
    place, cell, shift = np.indices((size, size // 2, size + 1))
    return (place == shift - size // 4 + cell).astype("float32").reshape(-1, size + 1)


@keras.saving.register_keras_serializable("cnnkit")
class CentreMatch(keras.layers.Layer):
    """How well the middle of older maps fits at each shift of newer ones.

    It takes both, joined along the channels, with sides that are multiples of 4. The template is
    the middle half of each side. A shift's score is the sum of the cosines of the cells that it
    pairs, each with a weight learned for its place in the template. No shift is the middle of the
    result, which is one larger each way.

    >>> cnnkit.layers.CentreMatch()(np.ones((1, 32, 12, 8))).shape
    TensorShape([1, 33, 13, 1])
    """

    def build(self, input_shape: Sequence[Any]) -> None:
        shape = (input_shape[1] // 2, input_shape[2] // 2)
        self.kernel = self.add_weight(shape, "ones", name="kernel")

    def call(self, inputs: Any) -> Any:
        _, height, width, channels = inputs.shape
        (tall, wide), depth = self.kernel.shape, channels // 2
        older, newer = (
            x * ops.rsqrt(ops.sum(x * x, -1, keepdims=True) + 1e-3)
            for x in ops.split(inputs, 2, -1)
        )
        template = older[:, tall // 2 : tall // 2 + tall, wide // 2 : wide // 2 + wide]
        template = template * (self.kernel[..., None] / (tall * wide))
        # Every cell against every cell, and then the sums along the diagonals, axis by axis.
        cosines = ops.matmul(
            ops.reshape(newer, (-1, height * width, depth)),
            ops.transpose(ops.reshape(template, (-1, tall * wide, depth)), (0, 2, 1)),
        )
        cosines = ops.reshape(cosines, (-1, height, width, tall, wide))
        cosines = ops.reshape(ops.transpose(cosines, (0, 1, 3, 2, 4)), (-1, width * wide))
        across, down = (ops.cast(_shifts(side), inputs.dtype) for side in (width, height))
        sums = ops.reshape(ops.matmul(cosines, across), (-1, height * tall, width + 1))
        return ops.matmul(ops.transpose(down), sums)[..., None]

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return (input_shape[0], input_shape[1] + 1, input_shape[2] + 1, 1)
