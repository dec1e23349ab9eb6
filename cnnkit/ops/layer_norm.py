"""Layer normalisation along the last axis."""

import functools
from collections.abc import Callable
from typing import Any

from cnnkit.ops import placement
from cnnkit.optional import tf


def suits(x: Any) -> bool:
    return placement.lowers(x) and placement.may_compile()


@functools.cache
def _compiled(epsilon: float) -> Callable[..., tf.Tensor]:
    def normalise(x: tf.Tensor, scale: tf.Tensor, offset: tf.Tensor) -> tf.Tensor:
        centred = x - tf.reduce_mean(x, -1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
        return centred * tf.math.rsqrt(variance + epsilon) * scale + offset

    return placement.compiled(normalise)


def of_last_axis(x: tf.Tensor, scale: Any, offset: Any, epsilon: float) -> tf.Tensor:
    return _compiled(epsilon)(x, tf.convert_to_tensor(scale), tf.convert_to_tensor(offset))
