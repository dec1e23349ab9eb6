"""Activations that Keras lacks."""

from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable("cnnkit")
def scaled_tanh(x: Any) -> Any:
    """LeCun's squashing function, 1.7159 tanh(2x/3), which maps 1 to 1 and -1 to -1.

    >>> round(float(cnnkit.activations.scaled_tanh(1.0)), 4)
    1.0
    """
    return 1.7159 * ops.tanh(x * (2 / 3))


scaled_tanh.elementwise = True
