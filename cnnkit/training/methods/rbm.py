"""Pre-training a sigmoid layer as a restricted Boltzmann machine. Hinton, Osindero and Teh 2006."""

from typing import Any, ClassVar

import keras

from cnnkit.errors import CnnkitError
from cnnkit.models.model import Model
from cnnkit.ops import placement
from cnnkit.optional import tf
from cnnkit.recipe import Stage
from cnnkit.training.methods.base import Method

_GENTLE_EPOCHS = 5


def statistics(
    visible: tf.Tensor, kernel: Any, hidden_bias: Any, visible_bias: Any, uniform: tf.Tensor
) -> tuple[list[tf.Tensor], tf.Tensor]:
    """Return one step of contrastive divergence for each of the three, and the reconstruction."""
    hidden = tf.sigmoid(visible @ kernel + hidden_bias)
    states = tf.cast(uniform < hidden, tf.float32)
    dream = tf.sigmoid(tf.matmul(states, kernel, transpose_b=True) + visible_bias)
    echo = tf.sigmoid(dream @ kernel + hidden_bias)
    pairs = tf.transpose(tf.concat([visible, dream], 0)) @ tf.concat([hidden, -echo], 0)
    steps = [pairs, tf.reduce_sum(hidden - echo, 0), tf.reduce_sum(visible - dream, 0)]
    return [step / tf.cast(tf.shape(visible)[0], tf.float32) for step in steps], dream


class ContrastiveDivergence(Method):
    """Trains its last layer. The logged loss is the squared error of the reconstruction."""

    reads: ClassVar = {"learning_rate", "schedule", "weight_decay", "train_to"}
    supervised = False

    def prepare(self, whole: Model, stage: Stage, rate: Any, steps_per_epoch: int) -> None:
        super().prepare(whole, stage, rate, steps_per_epoch)
        layer, zeros = self.layers[-1], {"initializer": "zeros", "trainable": False}
        if getattr(layer, "activation", None) is not keras.activations.sigmoid:
            raise CnnkitError(
                f"Contrastive divergence is for sigmoid layers; {layer.name!r} is not one."
            )
        # Only the machine needs these; the finished network runs upward alone.
        self._visible_bias = self.add_weight(shape=layer.kernel.shape[:1], **zeros)
        self._velocities = [self.add_weight(shape=w.shape, **zeros) for w in self._learned()]
        self._seeds = keras.random.SeedGenerator()

    def _learned(self) -> list[Any]:
        return [self.layers[-1].kernel, self.layers[-1].bias, self._visible_bias]

    def _update(self, visible: tf.Tensor, uniform: tf.Tensor) -> tf.Tensor:
        weights = self._learned()
        kernel, hidden_bias, visible_bias = (weight.value for weight in weights)
        steps, dream = statistics(visible, kernel, hidden_bias, visible_bias, uniform)
        steps[0] -= self.stage.weight_decay * kernel
        gentle = self.optimizer.iterations < _GENTLE_EPOCHS * self.steps_per_epoch
        momentum = tf.where(gentle, 0.5, 0.9)
        for weight, velocity, step in zip(weights, self._velocities, steps, strict=True):
            velocity.assign(momentum * velocity + self.optimizer.learning_rate * step)
            weight.assign_add(velocity)
        return tf.reduce_mean(tf.reduce_sum((visible - dream) ** 2, 1))

    def train_step(self, data: Any) -> Any:
        visible, _ = data
        shape = (tf.shape(visible)[0], self.layers[-1].units)
        uniform = keras.random.uniform(shape, seed=self._seeds)
        return self.logs(visible, placement.compiled(self._update)(visible, uniform))
