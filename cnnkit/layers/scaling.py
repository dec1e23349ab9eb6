from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops


@keras.saving.register_keras_serializable("cnnkit")
class Scaling(keras.layers.Layer):
    """Turns raw pixels into what a network expects: (x - centre) / spread.

    The values are part of the layer's configuration, so they are saved with the model and add
    nothing to a paper's count of weights. `cnnkit.adapt` fits them.

    Args:
        centre: One number, or one for each channel.
        spread: One number, or one for each channel.
        unit_length: Whether to divide each example by its Euclidean length afterwards.

    >>> np.asarray(cnnkit.layers.Scaling(centre=100, spread=50)(np.array([[0.0, 200.0]])))
    array([[-2.,  2.]], dtype=float32)
    """

    def __init__(
        self,
        centre: float | Sequence[float] = 0.0,
        spread: float | Sequence[float] = 1.0,
        unit_length: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.set_values(centre, spread, unit_length)

    def set_values(self, centre: Any, spread: Any, unit_length: bool = False) -> None:
        self.centre = np.asarray(centre, "float32").ravel()
        self.spread = np.asarray(spread, "float32").ravel()
        self.unit_length = unit_length

    def values(self) -> dict[str, Any]:
        return {
            "centre": self.centre.tolist(),
            "spread": self.spread.tolist(),
            "unit_length": self.unit_length,
        }

    def call(self, inputs: Any) -> Any:
        x = ops.cast(inputs, self.compute_dtype)
        centre: Any = self.centre
        factor: Any = 1 / self.spread
        shape = x.shape[1:]
        if len(shape) == 3 and None not in shape:
            # Broadcasting along whole rows is several times faster than along three channels.
            centre, factor = (
                row.item() if row.size == 1 else np.tile(row, shape[1]) for row in (centre, factor)
            )
            x = ops.reshape(x, (-1, shape[1] * shape[2]))
            x = ops.reshape(ops.multiply(ops.subtract(x, centre), factor), (-1, *shape))
        else:
            x = ops.multiply(ops.subtract(x, centre), factor)
        if self.unit_length:
            squares = ops.sum(ops.square(x), tuple(range(1, len(x.shape))), keepdims=True)
            x = x * ops.rsqrt(ops.maximum(squares, 1e-12))
        return x

    def compute_output_shape(self, input_shape: Sequence[Any]) -> Sequence[Any]:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.values()}
