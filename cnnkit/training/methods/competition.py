"""The later Neocognitron's supervised top stage: winner takes all, with a margin."""

from typing import Any, ClassVar

from cnnkit.errors import CnnkitError
from cnnkit.layers import CompetitiveOutput
from cnnkit.models.model import Model
from cnnkit.optional import tf
from cnnkit.recipe import Stage
from cnnkit.training.methods.base import Method

# In training, the right class must win with its distance from the pattern stretched by this much.
HANDICAP = 1.25


def compete(layer: CompetitiveOutput, x: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Add each pattern to its class's nearest cell if that cell wins, and to a new one if not.

    A class with no new cells left goes on reinforcing its nearest. The result is each class's
    best cosine, from before the change.
    """
    truth = tf.one_hot(labels, layer.units)
    distances = 1 - layer.similarities(x)
    own = tf.gather(distances, labels, batch_dims=1)
    rival = tf.reduce_min(tf.reduce_min(distances, 2) + 9 * truth, 1)
    used = tf.reduce_sum(tf.sign(tf.reduce_max(tf.abs(layer.references), 2)), 1)
    lost = (HANDICAP * tf.reduce_min(own, 1) >= rival) | (tf.gather(used, labels) == 0)
    # Losers of one class in one batch take its next free cells in turn.
    turn = used + tf.cumsum(truth * tf.cast(lost, tf.float32)[:, None], exclusive=True)
    free = tf.cast(tf.gather(turn, labels, batch_dims=1), tf.int32)
    cells = tf.where(lost & (free < layer.cells), free, tf.argmin(own, 1, tf.int32))
    layer.references.value.scatter_nd_add(tf.stack([labels, cells], 1), tf.nn.l2_normalize(x, 1))
    return 1 - tf.reduce_min(distances, 2)


class Competition(Method):
    in_place_of_it: ClassVar = {
        "method": "backpropagation",
        "epochs": 30,
        "learning_rate": 3e-3,
        "batch_size": 32,
    }

    def prepare(self, whole: Model, stage: Stage, rate: Any, steps_per_epoch: int) -> None:
        if not any(isinstance(layer, CompetitiveOutput) for layer in self.layers):
            raise CnnkitError("The method 'competition' needs a `CompetitiveOutput` layer.")
        super().prepare(whole, stage, rate, steps_per_epoch)

    def train_step(self, data: Any) -> Any:
        patterns, labels = data
        x = patterns
        for layer in self.layers[1:]:
            x = compete(layer, x, labels) if isinstance(layer, CompetitiveOutput) else layer(x)
        return self.logs(patterns, self.loss(labels, x), labels, x)
