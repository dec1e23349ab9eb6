import math
from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cnnkit.errors import CnnkitError, choose
from cnnkit.layers.configured import Configured
from cnnkit.statistics import moments

MOST_VALUES = 16_384


@keras.saving.register_keras_serializable("cnnkit")
class Whitening(Configured):
    """Removes the correlations among an example's values. `adapt` fits it.

    Args:
        method: "pca" gives the principal components, each of unit variance. "zca" turns them back
            into the input's shape, so that a picture still looks like one.
        epsilon: Added to each variance, so that the faintest directions are not blown up.
        components: How many of the strongest directions are kept. By default, all.
        remove_mean: Whether each example's own mean is subtracted first.
        unit_contrast: Whether it is then divided by its own deviation (global contrast
            normalisation).

    >>> x = np.random.default_rng(0).normal(size=(500, 2)) @ [[3, 1], [0, 1]]
    >>> layer = cnnkit.layers.Whitening(epsilon=1e-9)
    >>> layer.adapt(x)
    >>> np.allclose(np.cov(np.asarray(layer(x)).T, bias=True), np.eye(2), atol=1e-4)
    True
    """

    def __init__(
        self,
        method: str = "zca",
        epsilon: float = 0.1,
        components: int | None = None,
        remove_mean: bool = False,
        unit_contrast: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self._keeps_shape = choose("whitening method", method, {"pca": False, "zca": True})
        if not epsilon > 0:
            raise CnnkitError(f"`epsilon` must be above 0; got {epsilon}.")
        self.method, self.epsilon, self.components = method, epsilon, components
        self.remove_mean, self.unit_contrast = remove_mean, unit_contrast

    def build(self, input_shape: Sequence[Any]) -> None:
        self._shape = tuple(input_shape[1:])
        size = math.prod(side or 0 for side in self._shape)
        if not (self.components or 1) <= size <= MOST_VALUES:
            raise CnnkitError(
                f"Whitening takes examples of a fixed size, from {self.components or 1} to "
                f"{MOST_VALUES} values; got {self._shape}."
            )
        shape = (size, math.prod(self.compute_output_shape(input_shape)[1:]))
        self.mean = self.add_weight(
            name="mean", shape=(size,), initializer="zeros", trainable=False
        )
        self.matrix = self.add_weight(
            name="matrix", shape=shape, initializer="identity", trainable=False
        )

    def _levelled(self, inputs: Any) -> Any:
        x = ops.reshape(ops.cast(inputs, "float32"), (-1, self.mean.shape[0]))
        if self.remove_mean:
            x = x - ops.mean(x, 1, keepdims=True)
        if self.unit_contrast:
            x = x * ops.rsqrt(ops.mean(x * x, 1, keepdims=True) + 1e-4)
        return x

    def adapt(self, examples: np.ndarray | Iterable[Any]) -> None:
        """Fit to an array of examples, or to batches of them."""

        def rows(batch: Any) -> np.ndarray:
            if not self.built:
                self.build(batch.shape)
            return ops.convert_to_numpy(self._levelled(batch))

        found = moments(map(rows, [examples] if hasattr(examples, "shape") else examples))
        variances, axes = np.linalg.eigh(found.covariance)
        strongest = np.argsort(-variances)[: self.components]
        axes = axes[:, strongest]
        matrix = axes / np.sqrt(variances[strongest].clip(0) + self.epsilon)
        self.mean.assign(found.mean)
        self.matrix.assign(matrix @ axes.T if self._keeps_shape else matrix)

    def fold(self, kernel: Any, bias: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights of a convolution that whitens each patch and applies a dense layer.

        Args:
            kernel: The dense layer's, as (whitened values, filters).
        """
        if self.unit_contrast:
            raise CnnkitError("`unit_contrast` is not linear, so it cannot be folded.")
        folded = self.matrix.numpy().astype("float64") @ ops.convert_to_numpy(kernel)
        offsets = ops.convert_to_numpy(bias) - self.mean.numpy() @ folded
        if self.remove_mean:
            folded -= folded.mean(0)
        return folded.reshape(*self._shape, -1).astype("float32"), offsets.astype("float32")

    def call(self, inputs: Any) -> Any:
        x = ops.matmul(self._levelled(inputs) - self.mean, self.matrix)
        return ops.reshape(x, (-1, *self._shape)) if self._keeps_shape else x

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        if self._keeps_shape:
            return tuple(input_shape)
        return (input_shape[0], self.components or math.prod(input_shape[1:]))
