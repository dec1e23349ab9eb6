from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from cnnkit.errors import require_at_least
from cnnkit.layers.configured import Configured
from cnnkit.ops import linear_algebra

# Keeps the mixture definite when cells are alike, or still empty.
_RIDGE = 0.01


@keras.saving.register_keras_serializable("cnnkit")
class CompetitiveOutput(Configured):
    """The later Neocognitron's top: the input's cosine with the best mixture of each class's cells.

    Cells start empty. A recipe's `competition` stage fills them, with no gradient.

    Args:
        units: The number of classes.
        cells: The most reference vectors that a class can have.
        mixed: How many of a class's nearest cells are mixed, as Fukushima's interpolating vectors
            mix two or three. At 1, the nearest alone counts.

    >>> cnnkit.layers.CompetitiveOutput(10, cells=4)(np.ones((2, 6))).shape
    TensorShape([2, 10])
    """

    def __init__(self, units: int, cells: int, mixed: int = 1, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        require_at_least("cells", cells, 1)
        require_at_least("mixed", mixed, 1)
        self.units, self.cells, self.mixed = units, cells, min(mixed, cells)
        self.input_spec = keras.InputSpec(ndim=2)

    def build(self, input_shape: Sequence[Any]) -> None:
        shape = (self.units, self.cells, input_shape[-1])
        self.references = self.add_weight(name="references", shape=shape, initializer="zeros")

    def similarities(self, inputs: Any) -> Any:
        """Return every cell's cosine, as (batch, class, cell). An empty cell's is 0."""
        references = ops.reshape(self.references, (self.units * self.cells, -1))
        own, theirs = (
            ops.rsqrt(ops.maximum(ops.sum(v * v, -1), 1e-12)) for v in (references, inputs)
        )
        cosines = ops.matmul(inputs, ops.transpose(references)) * own * theirs[:, None]
        return ops.reshape(cosines, (-1, self.units, self.cells))

    def call(self, inputs: Any) -> Any:
        cosines, nearest = ops.top_k(self.similarities(inputs), self.mixed)
        if self.mixed == 1:
            return cosines[..., 0]
        references = ops.reshape(self.references, (self.units * self.cells, -1))
        near = ops.take(references, nearest + self.cells * ops.arange(self.units)[:, None], 0)
        products = ops.matmul(near, ops.swapaxes(near, -1, -2))
        factors = ops.rsqrt(ops.maximum(ops.sum(products * ops.eye(self.mixed), -1), 1e-12))
        among = products * ops.expand_dims(factors, -1) * ops.expand_dims(factors, -2)
        # The length of the input's projection on the space that those cells span.
        squares = linear_algebra.inverse_form(among + _RIDGE * ops.eye(self.mixed), cosines)
        return ops.sqrt(ops.maximum(squares, 1e-12))

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return (input_shape[0], self.units)
