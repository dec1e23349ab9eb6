from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cnnkit.errors import require_at_least
from cnnkit.layers.configured import Configured
from cnnkit.ops import linear_algebra

_LOWEST_HERTZ = 20
# Power is compressed above this share of a full-scale tone's, which is 70 dB down.
_FLOOR = 1e-7


@keras.saving.register_keras_serializable("cnnkit")
class LogMelSpectrogram(Configured):
    """From (batch, samples) to (batch, frames, bins), with 0 for silence and about 4 at full scale.

    Keras's decibels are clipped against the loudest clip of the batch, which would make one
    clip's answer depend on the others. These are not.

    Args:
        hop: The samples from one frame to the next. There are samples // hop + 1 frames.
        window: The samples under each frame's Hann window.

    >>> cnnkit.layers.LogMelSpectrogram(8000, hop=80, window=256)(np.zeros((1, 800))).shape
    TensorShape([1, 11, 128])
    """

    def __init__(
        self, sample_rate: int, hop: int, window: int, bins: int = 128, **kwargs: Any
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.sample_rate, self.hop, self.window, self.bins = sample_rate, hop, window, bins
        require_at_least("hop", hop, 1)
        require_at_least("window", window, hop)
        # With fewer frequencies than this, the narrowest bands would fall between them.
        self._length = 1 << (max(window, 4 * bins, sample_rate // 24) - 1).bit_length()
        self.input_spec = keras.InputSpec(ndim=2)

    def _bands(self) -> np.ndarray:
        """Return triangles that are evenly spaced in mels, as (frequencies, bins)."""
        hertz = np.fft.rfftfreq(self._length, 1 / self.sample_rate)
        mels = np.log1p(hertz / 700)[:, None]
        edges = np.linspace(np.log1p(_LOWEST_HERTZ / 700), mels.max(), self.bins + 2)
        return (1 - abs(mels - edges[1:-1]) / (edges[1] - edges[0])).clip(0).astype("float32")

    def call(self, inputs: Any) -> Any:
        x = ops.pad(inputs, [(0, 0), (self.window // 2, (self.window + 1) // 2)])
        frames = ops.extract_sequences(x, self.window, self.hop)
        hann = np.hanning(self.window + 1)[:-1].astype("float32")
        real, imaginary = linear_algebra.rfft(
            ops.multiply(frames, 2 * hann / hann.sum()), self._length
        )
        power = ops.matmul(real * real + imaginary * imaginary, self._bands())
        return ops.log(1 + power / _FLOOR) / 4

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        batch, samples = input_shape
        return (batch, samples and samples // self.hop + 1, self.bins)
