from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from cnnkit.errors import CnnkitError, require_at_least
from cnnkit.layers.configured import Configured


@keras.saving.register_keras_serializable("cnnkit")
class SparseAutoencoder(Configured):
    """Gives a sigmoid code of its input, and adds the loss that makes the code sparse and faithful.

    The loss is half the squared error of a linear reconstruction, plus `decay` / 2 times the
    squared weights, plus `beta` times each unit's KL divergence from being on `sparsity` of the
    time. So a model of this layer alone is fitted with no targets.

    >>> model = keras.Sequential([keras.Input((6,)), cnnkit.layers.SparseAutoencoder(4)])
    >>> model.compile("adam")
    >>> list(model.fit(np.ones((8, 6)), verbose=0).history)
    ['loss']
    """

    def __init__(
        self,
        units: int,
        sparsity: float = 0.035,
        beta: float = 5.0,
        decay: float = 3e-3,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_at_least("units", units, 1)
        if not 0 < sparsity < 1:
            raise CnnkitError(f"`sparsity` must be between 0 and 1; got {sparsity}.")
        self.units, self.sparsity, self.beta, self.decay = units, sparsity, beta, decay
        self.input_spec = keras.InputSpec(ndim=2)

    def build(self, input_shape: Sequence[Any]) -> None:
        size = input_shape[-1]
        self.kernel = self.add_weight(name="kernel", shape=(size, self.units))
        self.bias = self.add_weight(name="bias", shape=(self.units,), initializer="zeros")
        self.decoder = self.add_weight(name="decoder", shape=(self.units, size))
        self.decoder_bias = self.add_weight(name="decoder_bias", shape=(size,), initializer="zeros")

    def call(self, inputs: Any) -> Any:
        code = ops.sigmoid(ops.matmul(inputs, self.kernel) + self.bias)
        rebuilt = ops.matmul(code, self.decoder) + self.decoder_bias
        error = ops.mean(ops.sum(ops.square(rebuilt - inputs), -1)) / 2
        squares = ops.sum(ops.square(self.kernel)) + ops.sum(ops.square(self.decoder))
        rho, on = self.sparsity, ops.clip(ops.mean(code, 0), 1e-4, 1 - 1e-3)
        divergence = rho * ops.log(rho / on) + (1 - rho) * ops.log((1 - rho) / (1 - on))
        self.add_loss(error + self.decay / 2 * squares + self.beta * ops.sum(divergence))
        return code

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return (input_shape[0], self.units)
