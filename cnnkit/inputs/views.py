"""A model's answers for prepared examples, from one view of each or, for pictures, from ten."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from cnnkit.errors import CnnkitError
from cnnkit.inputs.kinds import to_input
from cnnkit.layers import Scaling
from cnnkit.models.model import Model, spec_of
from cnnkit.ops import placement
from cnnkit.spec import ImageInput, Map, Vector


def answer(model: Model, inputs: tf.Tensor) -> tf.Tensor:
    """Run a model for inference. A classifier gives probabilities, even if it ends in scores."""
    output = spec_of(model).output
    values = tf.cast(model(inputs, training=False), tf.float32)
    if isinstance(output, Vector) or output.probabilities:
        return values
    return keras.ops.softmax(values, (1, 2) if isinstance(output, Map) else -1)


def check_ten_crop(model: Model) -> None:
    image = spec_of(model).input
    if not isinstance(image, ImageInput) or image.canvas == image.shape:
        raise CnnkitError(f"Ten-crop needs a model that crops its pictures; {model.name} does not.")


def answer_canvases(model: Model, canvases: tf.Tensor, ten_crop: bool = False) -> tf.Tensor:
    """Answer from the centre, or average over it, the four corners and their mirror images."""
    if not ten_crop:
        return answer(model, to_input(canvases, spec_of(model).input))
    image = spec_of(model).image
    height, width, _ = image.shape
    bottom, right = image.canvas[0] - height, image.canvas[1] - width
    corners = tf.constant([(0, 0), (0, right), (bottom, 0), (bottom, right)])
    corners = tf.concat([corners, [(bottom // 2, right // 2)]], 0)

    def with_mirror(corner: tf.Tensor) -> tf.Tensor:
        crops = tf.slice(canvases, (0, corner[0], corner[1], 0), (-1, *image.shape))
        both = answer(model, tf.cast(tf.concat([crops, tf.reverse(crops, [2])], 0), tf.float32))
        return tf.add_n(tf.split(both, 2))

    # One corner at a time, so that memory is twice a plain batch's and not ten times.
    sums = tf.map_fn(with_mirror, corners, fn_output_signature=tf.float32, parallel_iterations=1)
    return tf.reduce_sum(sums, 0) / 10


def canvas_function(model: Model, ten_crop: bool = False) -> Callable[[Any], tf.Tensor]:
    """Return `answer_canvases` as one graph for batches of any size."""
    if ten_crop:
        check_ten_crop(model)
    answer = partial(answer_canvases, model, ten_crop=ten_crop)
    return kept(model, ("canvases", ten_crop), lambda: for_inference(answer))


def kept(model: Model, name: Hashable, make: Callable[[], Any]) -> Any:
    """Keep a graph with its model, since tracing takes far longer than answering."""
    graphs = model.__dict__.setdefault("_graphs", {})
    scaling = [layer.values() for layer in model.layers if isinstance(layer, Scaling)]
    key = (name, model.spec.input, model.spec.output, repr(scaling))
    if key not in graphs:
        graphs[key] = make()
    return graphs[key]


def for_inference(function: Callable[..., Any], inputs: Any = None) -> Callable[..., Any]:
    """Return a function of a batch as a graph that runs here, and is never exported."""

    def traced(*batch: tf.Tensor) -> Any:
        with placement.allowing_xla():
            return function(*batch)

    return tf.function(traced, inputs, reduce_retracing=True, autograph=False)
