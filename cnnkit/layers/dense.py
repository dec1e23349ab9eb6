from typing import Any

import keras

from cnnkit import initializers


@keras.saving.register_keras_serializable("cnnkit")
class Dense(keras.layers.Dense):
    def __init__(
        self, units: int, *args: Any, kernel_initializer: Any = "glorot_uniform", **kwargs: Any
    ) -> None:
        initializer = initializers.get(kernel_initializer)
        super().__init__(units, *args, kernel_initializer=initializer, **kwargs)
