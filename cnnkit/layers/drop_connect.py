from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import keras
from keras import ops

from cnnkit import initializers
from cnnkit.errors import CnnkitError, require_at_least
from cnnkit.layers.configured import Configured


@keras.saving.register_keras_serializable("cnnkit")
class DropConnect(Configured):
    """A dense layer that drops weights and biases, anew for each example (Wan et al. 2013).

    At inference each unit's sum is taken to be normal, with the mean and variance that dropping
    gives it, and the activation is averaged over that. The paper samples it; we take evenly spaced
    quantiles, so that equal requests get equal answers.

    Args:
        rate: The share that is dropped.
        quantiles: How many values are averaged.

    >>> layer = cnnkit.layers.DropConnect(1, kernel_initializer="ones")
    >>> round(float(layer(np.array([[2.0, 4.0]]))[0, 0]), 3)
    3.0
    """

    def __init__(
        self,
        units: int,
        activation: Any = None,
        rate: float = 0.5,
        quantiles: int = 32,
        kernel_initializer: Any = "glorot_uniform",
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not 0 <= rate < 1:
            raise CnnkitError(f"`rate` must be from 0 to below 1; got {rate}.")
        require_at_least("units", units, 1)
        require_at_least("quantiles", quantiles, 1)
        self.units, self.rate, self.quantiles = units, rate, quantiles
        self.activation = keras.activations.get(activation)
        self.kernel_initializer = initializers.get(kernel_initializer)
        self.seed, self.seeds = seed, keras.random.SeedGenerator(seed)
        self.input_spec = keras.InputSpec(ndim=2)

    def build(self, input_shape: Sequence[Any]) -> None:
        shape = (input_shape[-1], self.units)
        self.kernel = self.add_weight(
            name="kernel", shape=shape, initializer=self.kernel_initializer
        )
        self.bias = self.add_weight(name="bias", shape=(self.units,), initializer="zeros")

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        x = ops.pad(inputs, [(0, 0), (0, 1)], constant_values=1)
        weights = ops.concatenate([self.kernel, self.bias[None]], 0)
        if training:
            draws = keras.random.uniform((ops.shape(x)[0], *weights.shape), seed=self.seeds)
            kept = ops.where(draws >= self.rate, weights, 0)
            return self.activation(ops.matmul(x[:, None], kept)[:, 0])
        keep = 1 - self.rate
        mean = keep * ops.matmul(x, weights)
        deviation = ops.sqrt(keep * self.rate * ops.matmul(x * x, weights * weights) + 1e-12)
        points = [NormalDist().inv_cdf((i + 0.5) / self.quantiles) for i in range(self.quantiles)]
        sums = mean + ops.convert_to_tensor(points, mean.dtype)[:, None, None] * deviation
        return ops.mean(self.activation(sums), 0)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return (input_shape[0], self.units)
