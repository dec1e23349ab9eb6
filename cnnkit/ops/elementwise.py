"""Bias and activation, in the forms that TensorFlow fuses with the product before them."""

from collections.abc import Callable
from typing import Any

import keras

from cnnkit import backend
from cnnkit.optional import tf

type Activation = Callable[[Any], Any]
_NAMES = {"linear", "relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu", "tanh", "sigmoid"}


def identity(x: Any) -> Any:
    return x


def is_elementwise(activation: Activation) -> bool:
    """Say whether an activation is known not to care how its input is laid out."""
    stock = any(activation is getattr(keras.activations, name) for name in _NAMES)
    return stock or activation is identity or getattr(activation, "elementwise", False)


def add_bias(x: Any, bias: Any) -> Any:
    if bias is None:
        return x
    return tf.nn.bias_add(x, bias) if backend.is_tf_tensor(x) else x + bias
