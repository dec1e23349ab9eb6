from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cnnkit.errors import require_at_least
from cnnkit.layers.configured import Configured

_RGB_TO_YUV = np.array(
    [[0.299, -0.14713, 0.615], [0.587, -0.28886, -0.51499], [0.114, 0.436, -0.10001]], "float32"
)


def _blur(size: int, window: int) -> np.ndarray:
    """Return the matrix of Gaussian means along one axis, with no darkening at the ends."""
    offsets = np.arange(size)[:, None] - np.arange(size)
    weights = np.exp(-8 * (offsets / window) ** 2) * (abs(offsets) <= window // 2)
    return (weights / weights.sum(1, keepdims=True)).astype("float32")


@keras.saving.register_keras_serializable("cnnkit")
class PyramidLevel(Configured):
    """An RGB picture in YUV, halved `level` times, with its local mean and contrast removed.

    Args:
        window: The side of the neighbourhoods. None keeps the values as they are.
        floor: Added to each deviation, so that the noise of a flat sky stays faint.

    >>> float(np.abs(cnnkit.layers.PyramidLevel(1)(np.ones((1, 8, 8, 3)))).max().round(3))
    0.0
    """

    def __init__(
        self, level: int = 0, window: int | None = 15, floor: float = 0.05, **kwargs: Any
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        require_at_least("level", level, 0)
        self.level, self.window, self.floor = level, window, floor
        self.input_spec = keras.InputSpec(ndim=4, axes={-1: 3})

    def call(self, inputs: Any) -> Any:
        x = ops.average_pool(inputs, 2**self.level, 2**self.level) if self.level else inputs
        x = ops.matmul(x, _RGB_TO_YUV)
        if self.window is None:
            return x
        down, across = (_blur(side, self.window) for side in x.shape[1:3])

        def local_mean(planes: Any) -> Any:
            return ops.matmul(down, ops.matmul(planes, across.T))

        x = ops.transpose(x, (0, 3, 1, 2))
        x = x - local_mean(x)
        return ops.transpose(x / (ops.sqrt(local_mean(x * x) + 1e-12) + self.floor), (0, 2, 3, 1))

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        batch, height, width, _ = input_shape
        return (batch, height >> self.level, width >> self.level, 3)
