"""How a model's steps are best run on a CPU."""

import math
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from typing import Any

import keras
import numpy as np

from cnnkit import backend, layers, private
from cnnkit.errors import require_at_least
from cnnkit.ops import datasets, placement, planes, reuse, updates

# A small network's step takes less time than Python needs to start it.
STEPS_AT_ONCE = 32
_SPEED_SETTINGS = ("jit_compile", "steps_per_execution")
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


class FastOnCPU(keras.Model):
    """A Keras model that chooses the settings which are fastest on a CPU, and changes no result."""

    jit_compile: bool

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._small = is_small(self)
        self._groups_steps = self._compiles_training = False

    def _alone_on_cpu(self) -> bool:
        return placement.on_cpu() and not private.is_distributed(self)

    def compile(self, optimizer: Any = "rmsprop", *args: Any, **kwargs: Any) -> None:
        super().compile(optimizer, *args, **kwargs)
        parts = [self.optimizer, *args, kwargs.get("metrics"), kwargs.get("weighted_metrics")]
        free = not self.run_eagerly and self._alone_on_cpu() and self._small
        self._groups_steps = free and self.steps_per_execution == 1
        self._groups_steps &= "steps_per_execution" not in kwargs
        self._compiles_training = (
            free
            and kwargs.get("jit_compile", "auto") == "auto"
            and all(map(updates.is_stock, keras.tree.flatten(parts)))
        )
        self._chosen = [name for name in _SPEED_SETTINGS if name in kwargs]

    def get_compile_config(self) -> dict[str, Any]:
        """Leave out the settings that were defaults, to be chosen anew on the next machine."""
        config = super().get_compile_config()
        return {k: v for k, v in config.items() if k not in _SPEED_SETTINGS or k in self._chosen}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer is not None:
            self.optimizer.build(self.trainable_variables)

    # On PyTorch, Keras compiles a whole step only if these are its own.
    if backend.is_tensorflow():

        def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
            with placement.small_network(self._small):
                return super().call(inputs, training, mask)

        def train_step(self, *args: Any) -> Any:
            # Only training gains from XLA, and Keras has one switch for all three steps.
            if self._compiles_training and placement.on_cpu() and reuse.can_compile():
                return reuse.call_compiled(super().train_step, *args)
            with updates.fused(self.optimizer) if self._alone_on_cpu() else nullcontext():
                return super().train_step(*args)

        def test_step(self, *args: Any) -> Any:
            with placement.allowing_xla():
                return super().test_step(*args)

        def predict_step(self, *args: Any) -> Any:
            with placement.allowing_xla():
                return super().predict_step(*args)

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        plain = (
            type(x) is np.ndarray and x.ndim and len(x) and not args and not any(kwargs.values())
        )
        if not (plain and self._alone_on_cpu()):
            return super().predict(x, batch_size, verbose, *args, **kwargs)
        self.accepted(x[:1])  # Says at once if the shape is wrong.
        return predict_array(self, x, batch_size or 32, verbose)

    def accepted(self, inputs: Any) -> Any:
        return inputs

    def fit(self, **given: Any) -> Any:
        callbacks = keras.tree.flatten(given.get("callbacks") or [])
        # Keras would round these counts up to whole groups of steps.
        counted = given.get("steps_per_epoch") or given.get("validation_steps")
        with ExitStack() as stack:
            if self._groups_steps and not counted and not watch_each_batch(callbacks):
                self.steps_per_execution = STEPS_AT_ONCE
                stack.callback(setattr, self, "steps_per_execution", 1)
            if self._alone_on_cpu():
                for name in given.keys() & {"x", "validation_data"}:
                    given[name] = datasets.without_autotuning(given[name])
            return super().fit(**given)
