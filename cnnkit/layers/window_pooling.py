"""The pooling rules that were tried beside the maximum and the mean."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from cnnkit.errors import CnnkitError, require_at_least
from cnnkit.layers.configured import Configured
from cnnkit.ops import pooling


class WindowPooling(Configured):
    def __init__(self, pool_size: int, strides: int | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pool_size, self.strides = pool_size, strides or pool_size
        require_at_least("pool_size", pool_size, 1)
        require_at_least("strides", self.strides, 1)
        self.input_spec = keras.InputSpec(ndim=4)

    def _mean(self, x: Any) -> Any:
        return ops.average_pool(x, self.pool_size, self.strides, "valid", "channels_last")

    def _max(self, x: Any) -> Any:
        return ops.max_pool(x, self.pool_size, self.strides, "valid", "channels_last")

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return pooling.pooled_shape(input_shape, self.pool_size, self.strides)


@keras.saving.register_keras_serializable("cnnkit")
class LpPooling2D(WindowPooling):
    """Gives (sum of |x|^p)^(1/p) of each window: the sum at p = 1, and nearly the maximum at 20.

    >>> window = np.arange(1.0, 5).reshape(1, 2, 2, 1)
    >>> round(float(cnnkit.layers.LpPooling2D()(window)[0, 0, 0, 0]), 3)
    5.477
    """

    def __init__(
        self, pool_size: int = 2, strides: int | None = None, p: float = 2.0, **kwargs: Any
    ) -> None:
        super().__init__(pool_size, strides, **kwargs)
        require_at_least("p", p, 1)
        self.p = p

    def call(self, inputs: Any) -> Any:
        sizes = ops.abs(ops.cast(inputs, "float32"))
        # Measured against the window's largest, no power overflows and no root is of zero.
        largest = ops.stop_gradient(self._max(sizes))
        unit = ops.maximum(largest, 1e-20)
        shares = [part / unit for part in pooling.windows(sizes, self.pool_size, self.strides)]
        total = sum(share * share if self.p == 2 else share**self.p for share in shares)
        norm = largest * ops.where(largest > 1e-20, total, 1.0) ** (1 / self.p)
        return ops.cast(norm, inputs.dtype)


@keras.saving.register_keras_serializable("cnnkit")
class StochasticPooling2D(WindowPooling):
    """Zeiler and Fergus 2013. In training, picks each value in proportion to its size.

    Otherwise it gives the expectation, (sum of x^2) / (sum of x). Negative values count as zero.

    >>> window = np.arange(1.0, 5).reshape(1, 2, 2, 1)
    >>> float(cnnkit.layers.StochasticPooling2D()(window)[0, 0, 0, 0])
    3.0
    """

    def __init__(
        self, pool_size: int = 2, strides: int | None = None, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(pool_size, strides, **kwargs)
        self.seed, self.seeds = seed, keras.random.SeedGenerator(seed)

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        x = ops.relu(ops.cast(inputs, "float32"))
        mean = self._mean(x)
        if not training:
            return ops.cast(ops.divide_no_nan(self._mean(x * x), mean), inputs.dtype)
        # Lay the values end to end, and take the one on which a random point falls.
        left = keras.random.uniform(ops.shape(mean), seed=self.seeds) * mean * self.pool_size**2
        chosen = ops.zeros_like(mean)
        for part in pooling.windows(x, self.pool_size, self.strides):
            chosen = ops.where(ops.logical_and(left >= 0, part > 0), part, chosen)
            left = left - part
        return ops.cast(chosen, inputs.dtype)


@keras.saving.register_keras_serializable("cnnkit")
class MixedPooling2D(WindowPooling):
    """Yu et al. 2014. In training, each map of each example is pooled by its maximum or its mean.

    Otherwise it gives the expectation, `max_share` x maximum + (1 - `max_share`) x mean.

    >>> float(cnnkit.layers.MixedPooling2D()(np.arange(1.0, 5).reshape(1, 2, 2, 1))[0, 0, 0, 0])
    3.25
    """

    def __init__(
        self,
        pool_size: int = 2,
        strides: int | None = None,
        max_share: float = 0.5,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, **kwargs)
        if not 0 <= max_share <= 1:
            raise CnnkitError(f"`max_share` must be from 0 to 1; got {max_share}.")
        self.max_share, self.seed, self.seeds = max_share, seed, keras.random.SeedGenerator(seed)

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        share = self.max_share
        if training:
            shape = (ops.shape(inputs)[0], 1, 1, inputs.shape[-1])
            share = ops.cast(keras.random.uniform(shape, seed=self.seeds) < share, inputs.dtype)
        return share * self._max(inputs) + (1 - share) * self._mean(inputs)
