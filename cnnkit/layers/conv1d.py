from typing import Any

import keras

from cnnkit import initializers
from cnnkit.layers.wide import WidePadding


@keras.saving.register_keras_serializable("cnnkit")
class Conv1D(WidePadding, keras.layers.Conv1D):
    """Keras's `Conv1D`, with the names of `cnnkit.initializers` and two more kinds of `padding`.

    From n steps and a kernel of k, "narrow" gives n - k + 1, and "wide" n + k - 1.

    >>> cnnkit.layers.Conv1D(2, 5, padding="wide")(np.zeros((1, 7, 3))).shape
    TensorShape([1, 11, 2])
    """

    def __init__(
        self, *args: Any, kernel_initializer: Any = "glorot_uniform", **kwargs: Any
    ) -> None:
        super().__init__(*args, kernel_initializer=initializers.get(kernel_initializer), **kwargs)

    def call(self, inputs: Any) -> Any:
        return super().call(self.widened(inputs))
