"""An example's identity: 64 bits that follow from its pixels, samples or words alone.

Models store the identities of their training examples, so these must never change.
"""

from cnnkit.optional import tf

# Stands for an identity that has not been worked out.
UNKNOWN = 0


def of_rows(values: tf.Tensor) -> tf.Tensor:
    """Return an int64 for each entry of the first axis. TensorFlow keeps this hash fixed."""
    return tf.bitcast(tf.fingerprint(values), tf.int64)


def of_pictures(pictures: tf.Tensor) -> tf.Tensor:
    """Take a uint8 batch. A grey picture is the same as its RGB form."""
    if pictures.shape[-1] == 1:
        pictures = tf.concat([pictures] * 3, -1)
    return of_rows(pictures) + tf.shape(pictures, tf.int64)[1]
