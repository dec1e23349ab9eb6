from typing import Any

import keras

from cnnkit.ops import pooling


@keras.saving.register_keras_serializable("cnnkit")
class MaxPooling2D(keras.layers.MaxPooling2D):
    """Keras's `MaxPooling2D`, able to keep the fast layout of a small network.

    >>> cnnkit.layers.MaxPooling2D(3, strides=2)(np.zeros((1, 55, 55, 96))).shape
    TensorShape([1, 27, 27, 96])
    """

    def call(self, inputs: Any) -> Any:
        if self.data_format == "channels_first":
            return super().call(inputs)
        return pooling.max_pool(inputs, self.pool_size, self.strides, self.padding)
