from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from cnnkit.layers.configured import Configured


@keras.saving.register_keras_serializable("cnnkit")
class FrameMaps(Configured):
    """One frame of a pair of RGB patches, as five maps: its colours, and its two gradients.

    Args:
        frame: 0 for the first three channels, and 1 for the last three.

    >>> ramp = np.arange(3.0).reshape(1, 1, 3, 1) * np.ones(6)
    >>> np.asarray(cnnkit.layers.FrameMaps(1)(ramp))[0, 0, 1]
    array([1., 1., 1., 0., 2.], dtype=float32)
    """

    def __init__(self, frame: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.frame = frame
        self.input_spec = keras.InputSpec(ndim=4, axes={-1: 6})

    def call(self, inputs: Any) -> Any:
        colours = inputs[..., 3 * self.frame : 3 * self.frame + 3]
        grey = ops.pad(ops.mean(colours, -1), [(0, 0), (1, 1), (1, 1)], "symmetric")
        down = grey[:, 2:, 1:-1] - grey[:, :-2, 1:-1]
        across = grey[:, 1:-1, 2:] - grey[:, 1:-1, :-2]
        return ops.concatenate([colours, down[..., None], across[..., None]], -1)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return (*input_shape[:-1], 5)
