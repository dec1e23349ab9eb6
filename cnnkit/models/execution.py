"""How a model's steps are best run on a CPU."""

import math
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np

from cnnkit import layers
from cnnkit.errors import require_at_least
from cnnkit.ops import planes

# A small network's step takes less time than Python needs to start it.
STEPS_AT_ONCE = 32
_MOST_SMALL_WEIGHTS = 1 << 20
_SIMPLE = (
    keras.layers.InputLayer,
    keras.layers.Activation,
    keras.layers.Dense,
    keras.layers.Dropout,
    keras.layers.Flatten,
    keras.layers.ReLU,
    keras.layers.Rescaling,
    keras.layers.Reshape,
    keras.layers.Softmax,
    layers.Dense,
    layers.Padding,
    layers.RBFOutput,
    layers.Scaling,
)
_BATCH_HOOKS = [
    f"on_{phase}batch_{edge}" for phase in ("", "train_", "test_") for edge in ("begin", "end")
]


def _takes_planes(layer: keras.Layer) -> bool:
    if isinstance(layer, keras.Model):
        return all(map(_takes_planes, layer.layers))
    if type(layer) is layers.Conv2D:
        shape = layer.input.shape[1:]
        plain = layer.data_format == "channels_last" and layer.groups == 1 and not layer.devices
        kernel = (*layer.kernel_size, shape[-1], layer.filters)
        return plain and None not in shape and planes.suits(shape, kernel, layer.geometry)
    if type(layer) is layers.MaxPooling2D:
        return layer.padding == "valid"
    return type(layer) in (layers.Subsampling, *_SIMPLE)


def is_small(model: keras.Model) -> bool:
    """Say whether a whole network suits the planes layout, and so also XLA."""
    weights = sum(math.prod(weight.shape) for weight in model.weights)
    return weights <= _MOST_SMALL_WEIGHTS and _takes_planes(model)


def watch_each_batch(callbacks: Iterable[Any]) -> bool:
    """Say whether a callback would notice several steps being run at once."""
    return any(
        getattr(getattr(callback, hook), "__func__", None)
        is not getattr(keras.callbacks.Callback, hook)
        for callback in callbacks
        if not getattr(callback, "accepts_grouped_steps", False)
        for hook in _BATCH_HOOKS
    )


def predict_array(model: keras.Model, x: np.ndarray, batch_size: int, verbose: Any) -> Any:
    """Predict from slices of an array. Keras would first copy all of it, and then each batch."""
    require_at_least("batch_size", batch_size, 1)
    starts = range(0, len(x), batch_size)
    bar = keras.utils.Progbar(len(starts), verbose=1 if verbose == "auto" else verbose)

    def predict(start: int) -> Any:
        batch = x[start : start + batch_size].astype(model.inputs[0].dtype, copy=False)
        return model.predict_on_batch(batch)

    results = [predict(0)]  # Traces the graph, which threads must not do together.
    # A small network's ops are too short to share among cores, so whole batches are shared out.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8) + 1 if is_small(model) else 1) as pool:
        for result in pool.map(predict, starts[1:]):
            bar.update(len(results))
            results.append(result)
    bar.update(len(results))
    return keras.tree.map_structure(lambda *batches: np.concatenate(batches), *results)
