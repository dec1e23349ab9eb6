"""Fukushima's learning without a teacher (1980, section 3). There is no gradient in it."""

from typing import Any, ClassVar

from cnnkit.layers import SCells
from cnnkit.optional import tf
from cnnkit.training.methods.base import Method, one_at_a_time

COLUMN = 5


def representatives(responses: tf.Tensor) -> tf.Tensor:
    """Mark each plane's representative in one pattern's (1, height, width, planes) responses.

    The strongest cell of every column (a block of all the planes) is a candidate, and a plane's
    strongest candidate represents it. A plane with no candidate does not learn.
    """
    _, height, width, planes = responses.shape
    column = (min(COLUMN, height), min(COLUMN, width))
    strongest = tf.reduce_max(responses, 3, keepdims=True)
    by_column = tf.nn.max_pool2d(strongest, column, 1, "VALID")
    # A place holds a candidate if it reaches the lowest maximum of the columns that cover it.
    margins = [(0, 0), *((side - 1, side - 1) for side in column), (0, 0)]
    padded = tf.pad(-by_column, margins, constant_values=tf.float32.min)
    wins_a_column = strongest >= -tf.nn.max_pool2d(padded, column, 1, "VALID")
    candidates = strongest * tf.cast(wins_a_column, tf.float32)
    candidates = tf.reshape(candidates * tf.one_hot(tf.argmax(responses, 3), planes), (-1, planes))
    chosen = tf.one_hot(tf.argmax(candidates, 0), height * width, axis=0)
    return tf.reshape(chosen * tf.sign(candidates), responses.shape)


def reinforce(layer: SCells, x: tf.Tensor, responses: tf.Tensor) -> None:
    """Add what each representative sees to its plane's weights."""
    planes = responses.shape[3]
    chosen = tf.reshape(representatives(responses), (-1, planes))
    window = (1, layer.kernel_size, layer.kernel_size, 1)
    patches = tf.image.extract_patches(layer.padded(x), window, [1] * 4, [1] * 4, "VALID")
    seen = tf.matmul(tf.reshape(patches, (chosen.shape[0], -1)), chosen, transpose_a=True)
    inhibition = tf.reduce_sum(tf.reshape(layer.v_cells(x), (-1, 1)) * chosen, 0)
    layer.a.assign_add(layer.speed * layer.c * tf.reshape(seen, layer.a.shape))
    layer.b.assign_add(layer.speed / 2 * inhibition)


class SelfOrganisation(Method):
    """Trains every S-layer in it at once. The logged loss is the last one's mean silence."""

    reads: ClassVar = {"train_to"}
    supervised = False

    def train_step(self, data: Any) -> Any:
        last = max(i for i, layer in enumerate(self.layers) if isinstance(layer, SCells))

        def step(x: tf.Tensor) -> tf.Tensor:
            for layer in self.layers[1 : last + 1]:
                below, x = x, layer(x)
                if isinstance(layer, SCells):
                    strict = layer.learning_selectivity
                    reinforce(layer, below, layer.responses(below, strict) if strict else x)
            return 1 - tf.minimum(tf.reduce_max(x), 1)

        patterns, _ = data
        return self.logs(patterns, tf.reduce_mean(one_at_a_time(step, patterns)))
