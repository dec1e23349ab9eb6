"""What an exported model takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from cnnkit.inputs import views
from cnnkit.inputs.image import bytes_to_canvas
from cnnkit.models.model import Model, spec_of
from cnnkit.spec import Classes, Spec

DEFAULT = "serving_default"
TOP = 5


@dataclass(frozen=True)
class Signature:
    """A function of one named input, and a batch on which it is checked and warmed up."""

    input: tf.TensorSpec
    function: Callable[[tf.Tensor], dict[str, tf.Tensor]]
    sample: np.ndarray


def _outputs(spec: Spec, values: tf.Tensor) -> dict[str, tf.Tensor]:
    if not isinstance(spec.output, Classes):
        return {"features": values}
    scores, places = tf.math.top_k(values, min(TOP, len(spec.output.names)))
    labels = tf.gather(tf.constant(spec.output.names), places)
    return {
        "label": labels[:, 0],
        "score": scores[:, 0],
        "top_labels": labels,
        "top_scores": scores,
        "probabilities": values,
    }


def _sample_files() -> np.ndarray:
    """Return a JPEG and a PNG with shapes in them, since noise shrinks to a flat grey."""
    blocks = np.random.default_rng(0).integers(0, 256, (2, 6, 8, 3), "uint8")
    first, second = blocks.repeat(8, 1).repeat(8, 2)
    return np.array([tf.io.encode_jpeg(first).numpy(), tf.io.encode_png(second).numpy()], object)


def signatures(model: Model, ten_crop: bool) -> dict[str, Signature]:
    spec = spec_of(model)
    image = spec.input
    if ten_crop:
        views.check_ten_crop(model)

    def from_files(encoded: tf.Tensor) -> dict[str, tf.Tensor]:
        canvases = tf.map_fn(
            lambda data: bytes_to_canvas(data, image),
            encoded,
            fn_output_signature=tf.TensorSpec(image.canvas, tf.uint8),
            # Each may hold a full-size photo in memory.
            parallel_iterations=1 if tf.executing_eagerly() else 4,
        )
        return _outputs(spec, views.answer_canvases(model, canvases, ten_crop))

    def from_tensor(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        # The server does not compare a request's shape with the signature's.
        return _outputs(spec, views.answer(model, tf.ensure_shape(pixels, (None, *image.shape))))

    pixels = np.random.default_rng(0).uniform(0, 255, (1, *image.shape)).astype("float32")
    return {
        DEFAULT: Signature(tf.TensorSpec((None,), tf.string, "bytes"), from_files, _sample_files()),
        "tensor": Signature(tf.TensorSpec((None, *image.shape), name="image"), from_tensor, pixels),
    }
