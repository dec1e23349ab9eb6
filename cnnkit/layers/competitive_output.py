from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from cnnkit.errors import require_at_least
from cnnkit.layers.configured import Configured


@keras.saving.register_keras_serializable("cnnkit")
class CompetitiveOutput(Configured):
    """The later Neocognitron's top: each class's best cosine between the input and its cells.

    Cells start empty. A recipe's `competition` stage fills them, with no gradient.

    Args:
        units: The number of classes.
        cells: The most reference vectors that a class can have.

    >>> cnnkit.layers.CompetitiveOutput(10, cells=4)(np.ones((2, 6))).shape
    TensorShape([2, 10])
    """

    def __init__(self, units: int, cells: int, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        require_at_least("cells", cells, 1)
        self.units, self.cells = units, cells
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
        return ops.max(self.similarities(inputs), -1)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return (input_shape[0], self.units)
