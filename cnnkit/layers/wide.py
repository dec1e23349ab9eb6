from collections.abc import Sequence
from typing import Any

import keras
from keras import ops


class WidePadding(keras.layers.Layer):
    """Adds `padding="narrow"` and `padding="wide"` to a Keras convolution."""

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        stock = "valid" if padding in ("narrow", "wide") else padding
        super().__init__(filters, kernel_size, strides, stock, *args, **kwargs)
        self.wide = padding == "wide"

    def _margins(self) -> list[int]:
        sides = [(k - 1) * d for k, d in zip(self.kernel_size, self.dilation_rate, strict=True)]
        return [0, *sides, 0] if self.data_format == "channels_last" else [0, 0, *sides]

    def widened(self, inputs: Any) -> Any:
        return ops.pad(inputs, [(m, m) for m in self._margins()]) if self.wide else inputs

    def compute_output_shape(self, input_shape: Sequence[Any]) -> Any:
        if self.wide:
            input_shape = [
                side and side + 2 * m for side, m in zip(input_shape, self._margins(), strict=True)
            ]
        return super().compute_output_shape(tuple(input_shape))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "padding": "wide" if self.wide else self.padding}
