"""Pooling, channels last."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from cnnkit.ops import planes
from cnnkit.ops.elementwise import Activation, add_bias, is_elementwise


def subsample(x: Any, size: int, coefficients: Any, bias: Any, activation: Activation) -> Any:
    """Return activation(coefficient * sum + bias) of each block.

    With more coefficients than maps, each map is used several times over.
    """
    copies = coefficients.shape[0] // x.shape[-1]
    if (held := planes.held_by(x)) and is_elementwise(activation):

        def finish(sums: Any) -> Any:
            return activation(sums * coefficients[:, None] + bias[:, None])

        held = planes.Planes(held.values, held.index.repeat(copies, 2))
        return planes.pool(held, (size, size), (size, size), "sum", finish)
    means = ops.average_pool(x, size, size, "valid", "channels_last")
    means = ops.repeat(means, copies, -1) if copies > 1 else means
    return activation(add_bias(means * (coefficients * size**2), bias))


def max_pool(x: Any, size: tuple[int, int], strides: tuple[int, int], padding: str) -> Any:
    if (held := planes.held_by(x)) and padding == "valid":
        return planes.pool(held, size, strides, "max")
    return ops.max_pool(x, size, strides, padding, "channels_last")


def pooled_shape(shape: Sequence[Any], size: int, stride: int) -> tuple[Any, ...]:
    batch, *sides, maps = shape
    return (batch, *(side and max((side - size) // stride + 1, 0) for side in sides), maps)


def windows(x: Any, size: int, stride: int) -> list[Any]:
    """Return, for each place in a window row by row, the maps of what every window has there."""
    spans = [slice(i, i - size + 1 or None, stride) for i in range(size)]
    return [x[:, rows, columns] for rows in spans for columns in spans]
