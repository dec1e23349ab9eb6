from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from cnnkit import initializers
from cnnkit.errors import CnnkitError, require_at_least
from cnnkit.ops import pooling


@keras.saving.register_keras_serializable("cnnkit")
class Subsampling(keras.layers.Layer):
    """LeNet's trainable pooling: activation(coefficient * sum of the block + bias).

    Each map has one coefficient and one bias. Blocks do not overlap, and rows or columns that do
    not fill a block are dropped.

    Args:
        pool_size: The side of a block.
        kernel_initializer: For the coefficients, with both fans equal to a block's area. The
            default starts the layer as an average.
        depth_multiplier: The output maps for each input map. LeNet-4 has two.

    >>> float(cnnkit.layers.Subsampling()(np.array([1.0, 2, 3, 4]).reshape(1, 2, 2, 1))[0, 0, 0, 0])
    2.5
    """

    def __init__(
        self,
        pool_size: int = 2,
        activation: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = "zeros",
        depth_multiplier: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_at_least("pool_size", pool_size, 1)
        self.pool_size, self.depth_multiplier = pool_size, depth_multiplier
        self.activation = keras.activations.get(activation)
        self.kernel_initializer = initializers.get(
            kernel_initializer or keras.initializers.Constant(1 / pool_size**2)
        )
        self.bias_initializer = initializers.get(bias_initializer)
        self.input_spec = keras.InputSpec(ndim=4)

    def build(self, input_shape: Sequence[Any]) -> None:
        maps = self.compute_output_shape(input_shape)[-1:]
        self.kernel = self.add_weight(name="kernel", shape=maps, initializer=self._coefficients)
        self.bias = self.add_weight(name="bias", shape=maps, initializer=self.bias_initializer)

    def _coefficients(self, shape: Sequence[int], dtype: str | None = None) -> Any:
        matrices = (initializers.Identity, keras.initializers.Orthogonal)
        if isinstance(self.kernel_initializer, matrices):
            return ops.ones(shape, dtype)  # Each map is a 1x1 matrix of its own.
        fan = self.pool_size**2
        drawn = initializers.sample_with_fans(self.kernel_initializer, (1, *shape), fan, fan, dtype)
        return drawn[0]

    def call(self, inputs: Any) -> Any:
        return pooling.subsample(inputs, self.pool_size, self.kernel, self.bias, self.activation)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        batch, *sides, maps = input_shape
        if any(side is not None and side < self.pool_size for side in sides):
            raise CnnkitError(
                f"Layer {self.name!r} needs maps of {self.pool_size} or more a side; got {sides}."
            )
        return (
            batch,
            *(side and side // self.pool_size for side in sides),
            maps * self.depth_multiplier,
        )

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "pool_size": self.pool_size,
            "depth_multiplier": self.depth_multiplier,
            "activation": keras.activations.serialize(self.activation),
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            "bias_initializer": keras.initializers.serialize(self.bias_initializer),
        }
