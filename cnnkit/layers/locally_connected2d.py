import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from cnnkit import initializers
from cnnkit.errors import CnnkitError, require_at_least
from cnnkit.layers.configured import Configured
from cnnkit.ops import pooling


@keras.saving.register_keras_serializable("cnnkit")
class LocallyConnected2D(Configured):
    """A convolution whose weights differ from place to place.

    Args:
        region: The side of the tiles of outputs that share one kernel and bias. At 1, none do.

    The kernel has the shape (tiles down, tiles across, height, width, channels, filters).

    >>> layer = cnnkit.layers.LocallyConnected2D(60, 3, region=2)
    >>> layer(np.zeros((1, 8, 6, 40))).shape, layer.count_params()
    (TensorShape([1, 6, 4, 60]), 129960)
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int,
        strides: int = 1,
        region: int = 1,
        activation: Any = None,
        kernel_initializer: Any = "glorot_uniform",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters, self.kernel_size = filters, kernel_size
        self.strides, self.region = strides, region
        for name in ("filters", "kernel_size", "strides", "region"):
            require_at_least(name, getattr(self, name), 1)
        self.activation = keras.activations.get(activation)
        self.kernel_initializer = initializers.get(kernel_initializer)
        self.input_spec = keras.InputSpec(ndim=4)

    def build(self, input_shape: Sequence[Any]) -> None:
        self._sides = self.compute_output_shape(input_shape)[1:3]
        if not all(self._sides):
            raise CnnkitError(
                f"Layer {self.name!r} needs maps of a fixed size, {self.kernel_size} or more a "
                f"side; got {tuple(input_shape[1:3])}."
            )
        tiles = [-(-side // self.region) for side in self._sides]
        one = (self.kernel_size, self.kernel_size, input_shape[-1], self.filters)
        fan_in, fan_out = math.prod(one[:3]), self.kernel_size**2 * self.filters

        def initialize(shape: Sequence[int], dtype: str | None = None) -> Any:
            return initializers.sample_with_fans(
                self.kernel_initializer, shape, fan_in, fan_out, dtype
            )

        self.kernel = self.add_weight(name="kernel", shape=(*tiles, *one), initializer=initialize)
        self.bias = self.add_weight(name="bias", shape=(*tiles, self.filters), initializer="zeros")

    def call(self, inputs: Any) -> Any:
        (height, width), (down, across, _), region = self._sides, self.bias.shape, self.region
        x = ops.concatenate(pooling.windows(inputs, self.kernel_size, self.strides), -1)
        depth = x.shape[-1]
        if height % region or width % region:
            x = ops.pad(x, [(0, 0), (0, -height % region), (0, -width % region), (0, 0)])
        # One matrix product for each tile, over all its places in all examples.
        x = ops.reshape(x, (-1, down, region, across, region, depth))
        x = ops.reshape(ops.transpose(x, (1, 3, 0, 2, 4, 5)), (down * across, -1, depth))
        x = ops.matmul(x, ops.reshape(self.kernel, (down * across, depth, self.filters)))
        x = x + ops.reshape(self.bias, (down * across, 1, self.filters))
        x = ops.reshape(x, (down, across, -1, region, region, self.filters))
        x = ops.transpose(x, (2, 0, 3, 1, 4, 5))
        x = ops.reshape(x, (-1, down * region, across * region, self.filters))
        return self.activation(x[:, :height, :width])

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return (
            *pooling.pooled_shape(input_shape, self.kernel_size, self.strides)[:3],
            self.filters,
        )
