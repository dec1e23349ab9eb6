from collections.abc import Sequence
from typing import Any

import keras

from cnnkit.errors import CnnkitError
from cnnkit.layers.configured import Configured
from cnnkit.ops import lrn


@keras.saving.register_keras_serializable("cnnkit")
class LocalResponseNormalization(Configured):
    """AlexNet's normalisation: x / (k + alpha * sum of x^2 over `size` channels) ** beta.

    The window is centred on each channel, along the last axis, and clipped at both ends.

    `alpha` multiplies the sum, as in the paper and in `tf.nn.lrn`. Caffe and PyTorch multiply the
    mean, so divide their alpha by `size` to get this one: their 5e-4 is the paper's 1e-4.

    >>> layer = cnnkit.layers.LocalResponseNormalization()
    >>> round(float(layer(np.full((1, 1, 1, 8), 100.0))[0, 0, 0, 4]), 3)
    23.237
    """

    def __init__(
        self, size: int = 5, k: float = 2.0, alpha: float = 1e-4, beta: float = 0.75, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if size < 1 or size % 2 == 0:
            raise CnnkitError(f"`size` must be odd and positive, such as 5; got {size}.")
        if k <= 0 or alpha < 0:
            raise CnnkitError(f"`k` must be above 0 and `alpha` not below; got {k} and {alpha}.")
        self.size, self.k, self.alpha, self.beta = size, k, alpha, beta

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        settings = (self.size, self.k, self.alpha, self.beta)
        return lrn.local_response_normalization(inputs, *settings, training is True)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> Sequence[Any]:
        return input_shape
