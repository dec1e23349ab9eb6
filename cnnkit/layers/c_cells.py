from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cnnkit.layers.configured import Configured
from cnnkit.layers.s_cells import falling_window


@keras.saving.register_keras_serializable("cnnkit")
class CCells(Configured):
    """The Neocognitron's position-tolerant cells. They have no weights to learn.

    With e the sum of d x over a window of its own plane, and v the mean of e over the planes, a
    cell gives y / (saturation + y), where y = max(0, (1 + e) / (1 + v) - 1).

    Args:
        padding: Zeros before and after the input, along both axes.
        saturation: The paper's alpha.
        falloff: How the fixed weights d shrink for each step from the window's centre.
        gain: The sum of d.

    >>> cnnkit.layers.CCells(5, strides=2, padding=(4, 3))(np.zeros((1, 16, 16, 24))).shape
    TensorShape([1, 10, 10, 24])
    """

    def __init__(
        self,
        pool_size: int = 5,
        strides: int = 1,
        padding: Sequence[int] = (0, 0),
        saturation: float = 0.5,
        falloff: float = 0.6,
        gain: float = 20.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.pool_size, self.strides, self.padding = pool_size, strides, tuple(padding)
        self.saturation, self.falloff, self.gain = saturation, falloff, gain
        self.input_spec = keras.InputSpec(ndim=4)

    def call(self, inputs: Any) -> Any:
        d = np.tile(
            self.gain * falling_window(self.pool_size, self.falloff), (1, 1, inputs.shape[-1], 1)
        )
        padded = ops.pad(inputs, [(0, 0), self.padding, self.padding, (0, 0)])
        excitation = ops.depthwise_conv(
            padded, ops.cast(d, inputs.dtype), self.strides, data_format="channels_last"
        )
        inhibition = ops.sum(excitation, -1, keepdims=True) / inputs.shape[-1]
        y = ops.relu((excitation - inhibition) / (1 + inhibition))
        return y / (self.saturation + y)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        batch, *sides, planes = input_shape
        change = sum(self.padding) - self.pool_size
        return (
            batch,
            *(side and max((side + change) // self.strides + 1, 0) for side in sides),
            planes,
        )
