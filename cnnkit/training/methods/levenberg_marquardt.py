"""Stochastic diagonal Levenberg-Marquardt. LeCun et al. 1998, appendix C.

Each pattern is one step, of rate / (mu + h) times its gradient, where h is each weight's own
curvature. The first batch of every pass gives h, which then holds for that pass.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import keras

from cnnkit.activations import scaled_tanh
from cnnkit.errors import CnnkitError, choose
from cnnkit.models.model import Model
from cnnkit.optional import tf
from cnnkit.recipe import Stage
from cnnkit.training.methods.base import Method, one_at_a_time


def _pull_back(function: Any, at: Any, upstream: tf.Tensor | None = None) -> Any:
    with tf.GradientTape() as tape:
        tape.watch(at)
        value = function(at)
    return tape.gradient(value, at, upstream)


@contextmanager
def _before_activation(layer: keras.Layer) -> Iterator[Any]:
    activation, layer.activation = layer.activation, keras.activations.linear
    try:
        yield activation
    finally:
        layer.activation = activation


def _through(layer: keras.Layer, x: tf.Tensor, above: tf.Tensor) -> tuple[tf.Tensor, list[Any]]:
    """Return the curvature at a layer's inputs and at its weights, given that at its outputs.

    The pass is backpropagation with every weight, input and slope squared, so the layer's own
    gradient computes it, and sums over the connections that share a weight.
    """
    if not layer.trainable_weights:  # It only moves values about, or changes their sign.
        return tf.abs(_pull_back(layer, x, above)), []
    weights = [tf.convert_to_tensor(weight) for weight in layer.trainable_weights]
    with _before_activation(layer) as activation:

        def sums(inputs: tf.Tensor, weights: Sequence[tf.Tensor]) -> tf.Tensor:
            return layer.stateless_call(weights, [], inputs)[0]

        at_sums = _pull_back(activation, sums(x, weights)) ** 2 * above
        at_inputs = _pull_back(lambda x: sums(x, [w**2 for w in weights]), x, at_sums)
        return at_inputs, _pull_back(lambda weights: sums(x**2, weights), weights, at_sums)


def curvatures(layers: Sequence[keras.Layer], x: tf.Tensor, squashed: bool) -> list[tf.Tensor]:
    """Return each weight's Gauss-Newton second derivative of a squared error, averaged over x.

    Args:
        layers: A chain, whose outputs the error is measured on.
        squashed: Whether the outputs pass through the scaled tanh first.
    """
    inputs = [x]
    for layer in layers:
        inputs.append(layer(inputs[-1]))
    outputs = inputs.pop()
    slopes = _pull_back(scaled_tanh, outputs) if squashed else tf.ones_like(outputs)
    above, found = 2 * slopes**2 / tf.cast(tf.shape(x)[0], tf.float32), list[tf.Tensor]()
    for layer, below in zip(reversed(layers), reversed(inputs), strict=True):
        above, own = _through(layer, below, above)
        found = own + found
    return found


class LevenbergMarquardt(Method):
    reads: ClassVar = {"learning_rate", "schedule", "loss", "damping"}

    def prepare(self, whole: Model, stage: Stage, rate: Any, steps_per_epoch: int) -> None:
        super().prepare(whole, stage, rate, steps_per_epoch)
        # The MAP loss takes the curvature of its first term, which is the MSE loss.
        squared_errors = {"rbf_mse": False, "rbf_map": False, "tanh_mse": True}
        self._squashed = choose("loss for Levenberg-Marquardt", str(stage.loss), squared_errors)
        for layer in self.layers:
            if layer.trainable_weights and not hasattr(layer, "activation"):
                raise CnnkitError(f"Levenberg-Marquardt has no curvature for layer {layer.name!r}.")
        self._gains = [
            self.add_weight(shape=weight.shape, initializer="ones", trainable=False)
            for weight in self.trainable_weights
        ]

    def _estimate(self, x: tf.Tensor) -> None:
        last = max(i for i, layer in enumerate(self.layers) if layer.trainable_weights)
        found = curvatures(self.layers[1 : last + 1], x, self._squashed)
        for gain, curvature in zip(self._gains, found, strict=True):
            gain.assign(1 / (self.stage.damping + curvature))

    def train_step(self, data: Any) -> Any:
        x, y = data
        starts_a_pass = self.optimizer.iterations % self.steps_per_epoch == 0
        tf.cond(tf.convert_to_tensor(starts_a_pass), lambda: self._estimate(x), lambda: None)
        rate = tf.convert_to_tensor(self.optimizer.learning_rate)

        def step(pattern: tf.Tensor, label: tf.Tensor) -> tf.Tensor:
            with tf.GradientTape() as tape:
                scores = self(pattern, training=True)
                loss = self.loss(label, scores)
            gradients = tape.gradient(loss, self.trainable_weights)
            for weight, gain, slope in zip(
                self.trainable_weights, self._gains, gradients, strict=True
            ):
                weight.assign_sub(rate * gain * slope)
            return scores[0]

        scores = one_at_a_time(step, x, y)
        return self.logs(x, self.loss(y, scores), y, scores)
