from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from cnnkit.layers.configured import Configured


@keras.saving.register_keras_serializable("cnnkit")
class Padding(Configured):
    """Surrounds maps with a constant, such as the 1989 network's background of -1.

    >>> np.asarray(cnnkit.layers.Padding(1, value=-1)(np.zeros((1, 1, 1, 1))))[0, 1, :, 0]
    array([-1.,  0., -1.], dtype=float32)
    """

    def __init__(self, width: int, value: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.value = width, value
        self.input_spec = keras.InputSpec(ndim=4)

    def call(self, inputs: Any) -> Any:
        margins = [(0, 0), (self.width,) * 2, (self.width,) * 2, (0, 0)]
        return ops.pad(inputs, margins, constant_values=self.value)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        batch, *sides, channels = input_shape
        return (batch, *(side and side + 2 * self.width for side in sides), channels)
