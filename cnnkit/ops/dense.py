"""The product of a batch and a large matrix of weights."""

from typing import Any

from cnnkit.ops import placement
from cnnkit.ops.elementwise import Activation, add_bias
from cnnkit.ops.gradients import custom_gradient
from cnnkit.optional import tf

_LARGE = 1 << 20


def suits(x: Any, kernel_shape: tuple[int, int]) -> bool:
    return len(x.shape) == 2 and placement.lowers(x) and kernel_shape[0] * kernel_shape[1] >= _LARGE


def suits_maps(x: Any) -> bool:
    return len(x.shape) > 2 and placement.lowers(x)


def of_maps(x: tf.Tensor, kernel: Any, bias: Any, activation: Activation) -> tf.Tensor:
    """Take all positions as the rows of one matrix, whose product oneDNN fuses with the rest."""
    rows = activation(add_bias(tf.reshape(x, (-1, x.shape[-1])) @ kernel, bias))
    return tf.reshape(rows, (-1, *x.shape[1:-1], kernel.shape[1]))


@custom_gradient
def product(x: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Any]:
    def gradients(up: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # The usual form transposes the kernel, which takes oneDNN three times as long. The check
        # of the shape keeps TensorFlow's optimiser from turning this back into that form.
        columns = tf.ensure_shape(tf.transpose(up), (kernel.shape[1], None))
        down = tf.transpose(kernel @ columns)
        # If the optimizer got its gradient while the kernel was in use, it would update a copy.
        with tf.control_dependencies([down]):
            return down, tf.matmul(x, up, transpose_a=True)

    return x @ kernel, gradients
