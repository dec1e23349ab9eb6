"""Running a model for its answers, through graphs that are traced once."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import tensorflow as tf

from cnnkit.models.model import Model, spec_of
from cnnkit.ops import placement


def answer(model: Model, inputs: tf.Tensor) -> tf.Tensor:
    """Run a model for inference. A classifier gives probabilities, even if it ends in scores."""
    return spec_of(model).output.answers(tf.cast(model(inputs, training=False), tf.float32))


def answering(model: Model, ten_crop: bool = False) -> Callable[[Any], tf.Tensor]:
    """Return a graph that answers the batches which the model's input gives."""
    spec = spec_of(model)
    spec.output.check_crops(ten_crop)
    function = partial(spec.input.answering(ten_crop), partial(answer, model))

    def run(batch: Any) -> tf.Tensor:
        batch = tf.convert_to_tensor(batch)
        any_count = [tf.TensorSpec((None, *batch.shape[1:]), batch.dtype)]
        make = partial(for_inference, function, any_count)
        return cached_graph(model, ("batches", ten_crop), make)(batch)

    return run


def cached_graph(model: Model, name: Hashable, make: Callable[[], Any]) -> Any:
    """Keep a graph with its model, since tracing takes far longer than answering."""
    graphs = model.graphs()
    if name not in graphs:
        graphs[name] = make()
    return graphs[name]


def for_inference(function: Callable[..., Any], inputs: Any = None) -> Callable[..., Any]:
    """Return a function of a batch as a graph that runs here, and is never exported."""

    def traced(*batch: tf.Tensor) -> Any:
        with placement.allowing_xla():
            return function(*batch)

    return tf.function(traced, inputs, reduce_retracing=True, autograph=False)
