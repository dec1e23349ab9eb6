import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from cnnkit.errors import CnnkitError, require_at_least
from cnnkit.layers import codes
from cnnkit.layers.configured import Configured


@keras.saving.register_keras_serializable("cnnkit")
class RBFOutput(Configured):
    """LeNet-5's output: the squared distance to each class's centre. The smallest wins.

    Args:
        units: The number of classes.
        glyphs: The digit whose 7x12 picture is each unit's centre, or an empty list for seeded
            codes. By default, ten units on 84 inputs get the digits 0 to 9.
        seed: Fixes the codes.
        trainable_centers: The paper keeps them fixed, since under its MSE loss they collapse.

    >>> layer = cnnkit.layers.RBFOutput(10)
    >>> layer.build((None, 84))
    >>> int(np.argmin(layer(layer.centers[7:8])))
    7
    """

    def __init__(
        self,
        units: int = 10,
        glyphs: Sequence[int] | None = None,
        seed: int = 0,
        trainable_centers: bool = False,
        **kwargs: Any,
    ) -> None:
        # Distances reach the hundreds, where half precision would blur the differences.
        super().__init__(**{"dtype": "float32", **kwargs})
        require_at_least("units", units, 1)
        self.units = units
        self.glyphs = None if glyphs is None else tuple(glyphs)
        self.seed = seed
        self.trainable_centers = trainable_centers

    def build(self, input_shape: Sequence[Any]) -> None:
        length = input_shape[-1]
        fits_glyph = length == math.prod(codes.GLYPH_SHAPE)
        digits = self.glyphs
        if digits is None:
            digits = tuple(range(10)) if fits_glyph and self.units == 10 else ()
        if digits and not (fits_glyph and len(set(digits) & set(range(10))) == self.units):
            raise CnnkitError(
                f"`glyphs` needs 84 inputs and a different digit for each of {self.units} units; "
                f"got {length} inputs and {digits}."
            )
        centers = (
            codes.digit_glyphs()[list(digits)]
            if digits
            else codes.seeded_codes(self.units, length, self.seed)
        )
        self.centers = self.add_weight(
            name="centers",
            shape=centers.shape,
            initializer=lambda shape, dtype: ops.convert_to_tensor(centers, dtype),
            trainable=self.trainable_centers,
        )

    def call(self, inputs: Any) -> Any:
        # Expanded into one matrix product, so that memory does not grow with units x inputs.
        lengths = ops.sum(ops.square(inputs), -1, keepdims=True)
        products = ops.matmul(inputs, ops.transpose(self.centers))
        return ops.relu(lengths - 2 * products + ops.sum(ops.square(self.centers), -1))

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return (*input_shape[:-1], self.units)
