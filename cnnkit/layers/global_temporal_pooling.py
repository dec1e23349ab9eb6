from collections.abc import Sequence
from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable("cnnkit")
class GlobalTemporalPooling(keras.layers.Layer):
    """Each map's mean, maximum and root mean square over time, side by side.

    >>> np.asarray(cnnkit.layers.GlobalTemporalPooling()(np.array([[[1.0], [7.0]]])))
    array([[4., 7., 5.]], dtype=float32)
    """

    def call(self, inputs: Any) -> Any:
        x = ops.cast(inputs, "float32")
        root = ops.sqrt(ops.maximum(ops.mean(x * x, 1), 1e-12))
        return ops.cast(ops.concatenate([ops.mean(x, 1), ops.max(x, 1), root], -1), inputs.dtype)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return (input_shape[0], 3 * input_shape[2])
