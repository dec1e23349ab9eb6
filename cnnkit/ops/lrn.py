"""Local response normalisation along the last axis."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from cnnkit.ops import placement
from cnnkit.ops.elementwise import add_bias
from cnnkit.ops.gradients import custom_gradient
from cnnkit.optional import tf


def _power(base: Any, beta: float) -> Any:
    """Return base ** -beta. Square roots are many times faster than a power."""
    if beta != 0.75:
        return ops.power(base, -beta)
    root = ops.rsqrt(base)
    return root * ops.sqrt(root)


def _window_sums(x: Any, size: int) -> Any:
    padded = ops.pad(x, [(0, 0)] * (len(x.shape) - 1) + [(size // 2, size // 2)])
    return functools.reduce(ops.add, (padded[..., i : i + x.shape[-1]] for i in range(size)))


def direct(x: Any, size: int, k: float, alpha: float, beta: float) -> Any:
    return x * _power(k + alpha * _window_sums(x * x, size), beta)


def by_band_matrix(x: tf.Tensor, size: int, k: float, alpha: float, beta: float) -> tf.Tensor:
    """Without XLA to fuse them, the shifted sums cost more than one matrix product."""
    channels = np.arange(x.shape[-1])
    band = (alpha * (abs(channels[:, None] - channels) <= size // 2)).astype("float32")
    flat = tf.reshape(x, (-1, len(channels)))
    base = add_bias(tf.square(flat) @ band, np.full(len(channels), k, "float32"))
    return tf.reshape(flat * _power(base, beta), (-1, *x.shape[1:]))


@functools.cache
def by_xla(size: int, k: float, alpha: float, beta: float) -> Callable[[tf.Tensor], tf.Tensor]:
    """Return the layer as one pass over memory, and its gradient as two.

    Left to itself, XLA would work out the gradient's inner sums again for each shift.
    """
    forward = placement.compiled(lambda x: direct(x, size, k, alpha, beta))

    @placement.compiled
    def shares(x: tf.Tensor, up: tf.Tensor) -> tf.Tensor:
        base = k + alpha * _window_sums(x * x, size)
        return up * x * _power(base, beta) / base

    @placement.compiled
    def backward(x: tf.Tensor, up: tf.Tensor, shared: tf.Tensor) -> tf.Tensor:
        own = up * _power(k + alpha * _window_sums(x * x, size), beta)
        return own - 2 * alpha * beta * x * _window_sums(shared, size)

    @custom_gradient
    def normalise(x: tf.Tensor) -> tuple[tf.Tensor, Any]:
        return forward(tf.stop_gradient(x)), lambda up: backward(x, up, shares(x, up))

    return normalise


def local_response_normalization(
    x: Any, size: int, k: float, alpha: float, beta: float, training: bool = False
) -> Any:
    # In half precision, the squares of ordinary activations would overflow.
    wide = x if "float64" in str(x.dtype) else ops.cast(x, "float32")
    if not placement.lowers(wide):
        result = direct(wide, size, k, alpha, beta)
    elif training or placement.may_compile():
        result = by_xla(size, k, alpha, beta)(wide)
    else:
        result = by_band_matrix(wide, size, k, alpha, beta)
    return ops.cast(result, x.dtype)
