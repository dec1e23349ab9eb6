from typing import Any

import keras

from cnnkit.ops import layer_norm


@keras.saving.register_keras_serializable("cnnkit")
class LayerNormalization(keras.layers.LayerNormalization):
    """Keras's `LayerNormalization`, with fewer passes over memory on a CPU.

    >>> np.asarray(cnnkit.layers.LayerNormalization(epsilon=0.0)(np.array([[2.0, 6.0]])))
    array([[-1.,  1.]], dtype=float32)
    """

    def call(self, inputs: Any) -> Any:
        is_usual = self.scale and self.center and self.axis in ([-1], [len(inputs.shape) - 1])
        if not (is_usual and layer_norm.suits(inputs)):
            return super().call(inputs)
        return layer_norm.of_last_axis(inputs, self.gamma, self.beta, self.epsilon)
