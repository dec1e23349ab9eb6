from collections.abc import Sequence
from typing import Any

import keras

from cnnkit.layers.configured import Configured


@keras.saving.register_keras_serializable("cnnkit")
class LayerScale(Configured):
    """Multiplies each channel by a weight of its own (Touvron et al. 2021).

    Args:
        start: The weights' first value. A small one lets a residual block begin as the identity.

    >>> np.asarray(cnnkit.layers.LayerScale(0.5)(np.array([[2.0, 6.0]])))
    array([[1., 3.]], dtype=float32)
    """

    def __init__(self, start: float = 1e-6, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.start = start

    def build(self, input_shape: Sequence[Any]) -> None:
        self.scale_initializer = keras.initializers.Constant(self.start)
        self.scale = self.add_weight(input_shape[-1:], self.scale_initializer, name="scale")

    def call(self, inputs: Any) -> Any:
        return inputs * self.scale

    def compute_output_shape(self, input_shape: Sequence[Any]) -> Sequence[Any]:
        return input_shape
