from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from cnnkit.errors import CnnkitError
from cnnkit.layers.configured import Configured


@keras.saving.register_keras_serializable("cnnkit")
class RandomizedLeakyReLU(Configured):
    """In training, each negative value gets its own slope between `lower` and `upper`.

    Otherwise all get the mean of the two.

    >>> np.asarray(cnnkit.layers.RandomizedLeakyReLU()(np.array([-48.0, 2.0]))).round(3)
    array([-11.,   2.], dtype=float32)
    """

    def __init__(
        self, lower: float = 1 / 8, upper: float = 1 / 3, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if not 0 <= lower <= upper:
            raise CnnkitError(f"`lower` must be from 0 to `upper`; got {lower} and {upper}.")
        self.lower, self.upper = lower, upper
        self.seed, self.seeds = seed, keras.random.SeedGenerator(seed)

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        slope = (self.lower + self.upper) / 2
        if training:
            shape = ops.shape(inputs)
            slope = keras.random.uniform(shape, self.lower, self.upper, inputs.dtype, self.seeds)
        return ops.where(inputs >= 0, inputs, slope * inputs)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> Sequence[Any]:
        return input_shape
