from typing import Any

import keras
from keras import ops

from cnnkit import initializers
from cnnkit.ops import dense
from cnnkit.ops.elementwise import add_bias, is_elementwise


@keras.saving.register_keras_serializable("cnnkit")
class Dense(keras.layers.Dense):
    """Keras's `Dense`, with the names of `cnnkit.initializers` and a faster gradient when large.

    >>> cnnkit.layers.Dense(84, kernel_initializer="lecun98")(np.zeros((1, 120))).shape
    TensorShape([1, 84])
    """

    def __init__(
        self, units: int, *args: Any, kernel_initializer: Any = "glorot_uniform", **kwargs: Any
    ) -> None:
        initializer = initializers.get(kernel_initializer)
        super().__init__(units, *args, kernel_initializer=initializer, **kwargs)

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        is_on_maps = dense.suits_maps(inputs) and is_elementwise(self.activation)
        if not (is_on_maps or dense.suits(inputs, (inputs.shape[-1], self.units))):
            return super().call(inputs, training)
        bias = ops.convert_to_tensor(self.bias) if self.use_bias else None
        if is_on_maps:
            return dense.of_maps(inputs, self.kernel, bias, self.activation)
        return self.activation(add_bias(dense.product(inputs, self.kernel), bias))
