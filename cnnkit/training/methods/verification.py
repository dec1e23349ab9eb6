"""DeepID2's two signals: who a face is, and whether two faces are one person's. Sun et al. 2014."""

from typing import Any, ClassVar

from cnnkit.errors import CnnkitError
from cnnkit.models.model import Model
from cnnkit.optional import tf
from cnnkit.recipe import Stage
from cnnkit.training.methods.backpropagation import Backpropagation
from cnnkit.training.methods.base import layer_named

_RECENT_PAIRS = 512


def pair_loss(distances: tf.Tensor, same: tf.Tensor, margin: Any) -> tf.Tensor:
    return tf.where(same, distances, tf.nn.relu(margin - distances)) ** 2 / 2


def best_margin(distances: tf.Tensor, signs: tf.Tensor) -> tf.Tensor:
    """Return the threshold with the fewest errors. A sign is 1 for one person, and -1 for two."""
    order = tf.argsort(distances)
    return tf.gather(distances, order[tf.argmax(tf.cumsum(tf.gather(signs, order)))])


class Verification(Backpropagation):
    """The second half of each batch holds the partners of the first."""

    reads: ClassVar = Backpropagation.reads | {"pair_weight"}
    paired = needs_tensorflow = True
    is_shared = False
    in_place_of_it: ClassVar = {"method": "backpropagation"}

    def prepare(self, whole: Model, stage: Stage, rate: Any, steps_per_epoch: int) -> None:
        super().prepare(whole, stage, rate, steps_per_epoch)
        if not (whole.spec.serves_features and (name := whole.spec.parts.features)):
            raise CnnkitError("The method 'verification' needs a model with features, as deepid2.")
        # Kept in a function, where Keras does not follow it, or each weight is stored twice.
        both = Model(self.input, [self.output, layer_named(self, name).output])
        self._both = lambda x: both(x, training=True)
        self._recent = self.add_weight((2, _RECENT_PAIRS), "zeros", trainable=False)

    def train_step(self, data: Any) -> Any:
        x, y = data
        same = tf.equal(*tf.split(y, 2))
        with tf.GradientTape() as tape:
            scores, features = self._both(x)
            gaps = tf.cast(tf.subtract(*tf.split(features, 2)), tf.float32)
            distances = tf.sqrt(tf.reduce_sum(gaps**2, 1) + 1e-9)
            latest = tf.stack([tf.stop_gradient(distances), tf.where(same, 1.0, -1.0)])
            recent = tf.concat([latest, self._recent], 1)[:, :_RECENT_PAIRS]
            verification = tf.reduce_mean(
                pair_loss(distances, same, best_margin(*tf.unstack(recent, 2)))
            )
            loss = 2 * self.compute_loss(x, y, scores) + self.stage.pair_weight * verification
        self._recent.assign(recent)
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        return self.measured(x, loss, y, scores)
