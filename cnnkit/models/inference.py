"""Running a model for its answers, through graphs that are traced once."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from cnnkit.models.model import Model, spec_of
from cnnkit.models.observing import Observed, Observer
from cnnkit.ops import placement
from cnnkit.optional import tf


def _graph(
    model: Model, ten_crop: bool, finish: Callable[[Observer, tf.Tensor], Any], name: Hashable
) -> Callable[[Any], Any]:
    spec, observer = spec_of(model), Observer(model)
    spec.output.check_crops(ten_crop)
    answer = spec.input.answering(ten_crop)

    def function(batch: tf.Tensor) -> Any:
        return finish(observer, answer(observer.packed, batch))

    def run(batch: Any) -> Any:
        batch = tf.convert_to_tensor(batch)
        any_count = [tf.TensorSpec((None, *batch.shape[1:]), batch.dtype)]
        make = partial(for_inference, function, any_count)
        return cached_graph(model, (name, ten_crop), make)(batch)

    return run


def observing(model: Model, ten_crop: bool = False) -> Callable[[Any], Observed]:
    """Return a graph that answers the batches which the model's input gives."""
    return _graph(model, ten_crop, Observer.unpacked, "observed")


def serving(model: Model, ten_crop: bool = False) -> Callable[[Any], dict[str, tf.Tensor]]:
    """Return a graph that gives an export's outputs for those batches, and their features."""
    return _graph(model, ten_crop, Observer.outputs, ("outputs", model.novelty))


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
