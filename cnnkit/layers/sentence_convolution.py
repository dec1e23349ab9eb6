from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from cnnkit import initializers
from cnnkit.errors import require_at_least
from cnnkit.layers.configured import Configured
from cnnkit.ops import sentences


@keras.saving.register_keras_serializable("cnnkit")
class SentenceConvolution(Configured):
    """Kim's features: embed the words, convolve widely, apply ReLU, take the maximum over time.

    It takes word numbers, padded on the right with 0. Padding changes no answer.

    Args:
        words: The rows of the embedding. Row 0 pads, and row 1 is for unknown words.
        filters: For each of the `widths`.
        channels: One embedding for each entry, which says whether it is trained. The same filters
            read all of them, and the results are added.
        activation: Follows the maximum, which for one that only rises is the same as before it.

    >>> layer = cnnkit.layers.SentenceConvolution(10, 5, widths=(2, 3, 4), filters=2)
    >>> layer(np.array([[4, 2, 7], [3, 0, 0]])).shape
    TensorShape([2, 6])
    """

    def __init__(
        self,
        words: int,
        dimensions: int = 300,
        widths: Sequence[int] = (3, 4, 5),
        filters: int = 100,
        channels: Sequence[bool] = (True,),
        embeddings_initializer: Any = "uniform",
        kernel_initializer: Any = "glorot_uniform",
        activation: Any = "relu",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_at_least("words", words, 2)
        require_at_least("widths", min(widths, default=0), 1)
        self.words, self.dimensions, self.filters = words, dimensions, filters
        self.widths, self.channels = tuple(widths), tuple(channels)
        self.embeddings_initializer = initializers.get(embeddings_initializer)
        self.kernel_initializer = initializers.get(kernel_initializer)
        self.activation = keras.activations.get(activation)
        self.input_spec = keras.InputSpec(ndim=2)

    def _embedding(self, shape: Sequence[int], dtype: str | None = None) -> Any:
        # Training may never meet an unknown word, so its vector must not start as noise.
        return ops.pad(self.embeddings_initializer(shape, dtype)[2:], [(2, 0), (0, 0)])

    def build(self, input_shape: Sequence[Any]) -> None:
        self.embeddings = [
            self.add_weight(
                (self.words, self.dimensions), self._embedding, trainable=tuned, name="embeddings"
            )
            for tuned in self.channels
        ]
        self.kernels = [
            self.add_weight(
                (width, self.dimensions, self.filters), self.kernel_initializer, name="kernel"
            )
            for width in self.widths
        ]
        self.bias = self.add_weight((len(self.widths) * self.filters,), "zeros", name="bias")

    def call(self, inputs: Any) -> Any:
        # Reshaping reads each variable, in the type of the computation, with no copy.
        tables, kernels = (
            [ops.reshape(weight, weight.shape) for weight in weights]
            for weights in (self.embeddings, self.kernels)
        )
        best = sentences.max_over_time(ops.cast(inputs, "int32"), tables, kernels)
        return self.activation(best + self.bias)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return (input_shape[0], len(self.widths) * self.filters)
