"""Pooling, channels last."""

from typing import Any

from keras import ops

from cnnkit.ops import planes
from cnnkit.ops.elementwise import Activation, add_bias, is_elementwise


def subsample(x: Any, size: int, coefficients: Any, bias: Any, activation: Activation) -> Any:
    """Return activation(coefficient * sum + bias) of each block."""
    if (held := planes.held_by(x)) and is_elementwise(activation):

        def finish(sums: Any) -> Any:
            return activation(sums * coefficients[:, None] + bias[:, None])

        return planes.pool(held, (size, size), (size, size), "sum", finish)
    means = ops.average_pool(x, size, size, "valid", "channels_last")
    return activation(add_bias(means * (coefficients * size**2), bias))


def max_pool(x: Any, size: tuple[int, int], strides: tuple[int, int], padding: str) -> Any:
    if (held := planes.held_by(x)) and padding == "valid":
        return planes.pool(held, size, strides, "max")
    return ops.max_pool(x, size, strides, padding, "channels_last")
