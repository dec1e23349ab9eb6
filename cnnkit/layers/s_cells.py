from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cnnkit import initializers
from cnnkit.errors import require_at_least
from cnnkit.layers.configured import Configured
from cnnkit.ops import convolution
from cnnkit.ops.geometry import Geometry


def falling_window(size: int, falloff: float) -> np.ndarray:
    """Return weights that shrink by `falloff` for each step from the centre, and sum to 1."""
    offsets = np.arange(size) - (size - 1) / 2
    window = falloff ** np.hypot(offsets[:, None], offsets)
    return (window / window.sum()).astype("float32")[:, :, None, None]


@keras.saving.register_keras_serializable("cnnkit")
class SCells(Configured):
    """The Neocognitron's feature cells, each inhibited by a V-cell that measures its whole input.

    A cell gives r * max(0, (1 + sum of a x) / (1 + 2r / (1 + r) * b v) - 1), where v is the root of
    the sum of c x^2. Once trained, it fires if its input's cosine with what it learned is above
    r / (1 + r).

    Args:
        planes: The number of features.
        padding: Zeros on every side of the input.
        selectivity: The paper's r.
        learning_selectivity: A stricter r for learning, as in Fukushima's later networks.
        speed: The paper's q, by which self-organisation reinforces `a` and `b`.
        falloff: How the fixed weights c shrink for each step from the window's centre.
        kernel_initializer: For `a`, taken without its sign. By default each plane starts with a
            weak preference for its own orientation.

    >>> cnnkit.layers.SCells(24, padding=2)(np.zeros((1, 16, 16, 1))).shape
    TensorShape([1, 16, 16, 24])
    """

    def __init__(
        self,
        planes: int,
        kernel_size: int = 5,
        padding: int = 0,
        selectivity: float = 4.0,
        learning_selectivity: float | None = None,
        speed: float = 1.0,
        falloff: float = 0.8,
        kernel_initializer: Any = None,
        **kwargs: Any,
    ) -> None:
        # The weights grow without bound, and would overflow half precision.
        super().__init__(**{**kwargs, "dtype": "float32"})
        require_at_least("planes", planes, 1)
        self.planes, self.kernel_size, self.padding = planes, kernel_size, padding
        self.selectivity, self.speed, self.falloff = selectivity, speed, falloff
        self.learning_selectivity = learning_selectivity
        self.kernel_initializer = initializers.get(kernel_initializer)
        self.input_spec = keras.InputSpec(ndim=4)

    def build(self, input_shape: Sequence[Any]) -> None:
        size, inputs = self.kernel_size, input_shape[-1]
        self.c = np.tile(falling_window(size, self.falloff) / inputs, (1, 1, inputs, 1))
        self.a = self.add_weight(
            name="a", shape=(size, size, inputs, self.planes), initializer=self._start
        )
        self.b = self.add_weight(name="b", shape=(self.planes,), initializer="zeros")

    def _start(self, shape: Sequence[int], dtype: str | None = None) -> Any:
        if self.kernel_initializer is not None:
            return ops.abs(self.kernel_initializer(shape, dtype))
        offsets = np.arange(self.kernel_size) - (self.kernel_size - 1) / 2
        angles = np.arctan2(offsets[:, None], offsets)[:, :, None, None]
        preference = 1 + 0.2 * np.cos(2 * angles - 2 * np.pi * np.arange(self.planes) / self.planes)
        return ops.convert_to_tensor(0.01 * self.c * preference, dtype)

    def padded(self, inputs: Any) -> Any:
        return ops.pad(inputs, [(0, 0), (self.padding,) * 2, (self.padding,) * 2, (0, 0)])

    def v_cells(self, inputs: Any) -> Any:
        energy = self.padded(ops.sum(ops.square(inputs), -1, keepdims=True))
        return ops.sqrt(
            ops.maximum(ops.conv(energy, self.c[:, :, :1], data_format="channels_last"), 1e-20)
        )

    def call(self, inputs: Any) -> Any:
        return self.responses(inputs, self.selectivity)

    def responses(self, inputs: Any, r: float) -> Any:
        excitation = convolution.conv2d(
            self.padded(inputs), ops.convert_to_tensor(self.a), None, Geometry()
        )
        inhibition = 2 * r / (1 + r) * self.b * self.v_cells(inputs)
        # The paper's ratio minus 1, in a form that keeps faint responses apart.
        return r * ops.relu((excitation - inhibition) / (1 + inhibition))

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        change = 2 * self.padding - self.kernel_size + 1
        return (
            input_shape[0],
            *(side and max(side + change, 0) for side in input_shape[1:3]),
            self.planes,
        )
