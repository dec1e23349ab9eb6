"""`cnnkit.Model`: a functional Keras model that carries its spec."""

import inspect
from collections.abc import Hashable
from contextlib import ExitStack, nullcontext
from typing import Any

import keras
import numpy as np

from cnnkit.errors import CnnkitError
from cnnkit.layers import AuxiliaryHead, Scaling
from cnnkit.models import execution, objectives, provenance
from cnnkit.ops import datasets, framing, placement, reuse, updates
from cnnkit.spec import ImageInput, Mask, Spec, Vector

_SPEED_SETTINGS = ("jit_compile", "steps_per_execution")


class _Traces:
    """A model's graphs, and what they hold as constants. Keras does not look inside this."""

    def __init__(self, model: keras.Model) -> None:
        layers = list(provenance.layers_of(model))
        self.scalings = [layer for layer in layers if isinstance(layer, Scaling)]
        self.heads = [layer for layer in layers if isinstance(layer, AuxiliaryHead)]
        self.constants: object = None
        self.graphs: dict[Hashable, Any] = {}


@keras.saving.register_keras_serializable("cnnkit")
class Model(keras.Model):
    """What the builders and `cnnkit.describe` return. It is used as any Keras model is.

    Attributes:
        spec: What the model takes and gives.
        trained_on: A hash of each example that `cnnkit.train`, or `fit` on a pipeline, has shown
            it. It is saved with the model, and `cnnkit.evaluate` leaves those examples out. None
            if there is no record.

    >>> cnnkit.models.lenet5().spec.input.shape
    (32, 32, 1)
    """

    jit_compile: bool

    # Keras rebuilds a functional subclass from its file only if the signature is exactly this.
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        spec = kwargs.pop("spec", None)
        super().__init__(*args, **kwargs)
        self.spec = spec
        self.trained_on: np.ndarray | None = None
        # The digests of the weights that a builder drew at random, and the run last started.
        self.random_start: frozenset[bytes] = frozenset()
        self.last_start: tuple[str, str] | None = None
        self._traces = _Traces(self)
        self._small = execution.is_small(self)
        self._groups_steps = self._compiles_training = False

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(self._framed(inputs), *args, **kwargs)

    def _framed(self, inputs: Any) -> Any:
        image = self.spec and self.spec.input
        if isinstance(image, ImageInput) and hasattr(inputs, "shape"):
            return framing.as_input(inputs, image)
        return inputs

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        with placement.small_network(self._small):
            outputs = super().call(inputs, training, mask)
        output = self.spec and self.spec.output
        if getattr(output, "temperature", 1) == 1 or not output.probabilities:
            return outputs
        return objectives.tempered(outputs, output.temperature)

    def scaling_values(self) -> list[dict[str, Any]]:
        return [layer.values() for layer in self._traces.scalings]

    def _forget_stale_graphs(self) -> None:
        constants = (self.spec, self.scaling_values())
        if self._traces.constants != constants:
            self._traces.constants, self._traces.graphs = constants, {}
            self.train_function = self.test_function = self.predict_function = None

    def graphs(self) -> dict[Hashable, Any]:
        """Return a place for traced functions. It is emptied when the spec or a scaling changes."""
        self._forget_stale_graphs()
        return self._traces.graphs

    def make_train_function(self, force: bool = False) -> Any:
        self._forget_stale_graphs()
        return super().make_train_function(force)

    def make_test_function(self, force: bool = False) -> Any:
        self._forget_stale_graphs()
        return super().make_test_function(force)

    def make_predict_function(self, force: bool = False) -> Any:
        self._forget_stale_graphs()
        return super().make_predict_function(force)

    def _alone_on_cpu(self) -> bool:
        return placement.on_cpu() and self._distribute_strategy is None

    def compile(
        self, optimizer: Any = "rmsprop", loss: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        """As in Keras, with these defaults.

        With no `loss`, classes, masks and maps get the cross-entropy that suits their pipeline. On
        a CPU, a small network is trained with XLA, several steps at once, unless `jit_compile` or
        `steps_per_execution` says otherwise.
        """
        if loss is None and self.spec is not None and not isinstance(self.spec.output, Vector):
            loss = objectives.loss_for(self.spec.output, not self.spec.output.probabilities)
        super().compile(optimizer, loss, *args, **kwargs)
        parts = [self.optimizer, loss, *args, kwargs.get("metrics"), kwargs.get("weighted_metrics")]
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

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        """As in Keras, plus the weighted loss of each `AuxiliaryHead` that ran in training."""
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        *_, last = provenance.layers_of(self)
        ends_in_softmax = isinstance(last, keras.layers.Softmax) or (
            getattr(last, "activation", None) is keras.activations.softmax
        )
        for layer in self._traces.heads:
            if (scores := layer.take_scores()) is not None:
                scores = keras.ops.cast(scores, "float32")
                answers = keras.activations.softmax(scores) if ends_in_softmax else scores
                loss += layer.loss_weight * self._compile_loss(y, answers, sample_weight)
        return loss

    def train_step(self, *args: Any) -> Any:
        # Only training gains from XLA, and Keras has one switch for all three steps.
        if self._compiles_training and reuse.can_compile():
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
        self._framed(x[:1])  # Says at once if the shape is wrong.
        return execution.predict_array(self, x, batch_size or 32, verbose)

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(super().fit).bind(*args, **kwargs).arguments
        dataset: Any = given.get("x")
        if hasattr(dataset, "element_spec"):
            given.setdefault("shuffle", False)  # A dataset shuffles itself, and Keras would warn.
        if hasattr(dataset, "identities"):
            self.trained_on = provenance.joined(self.trained_on, dataset.identities())
        if given.get("class_weight") and isinstance(self.spec and self.spec.output, Mask):
            given = objectives.with_pixel_weights(given)
        callbacks = keras.tree.flatten(given.get("callbacks") or [])
        watchers = [callback for callback in callbacks if hasattr(callback, "watching")]
        others = [callback for callback in callbacks if callback not in watchers]
        # Keras would round these counts up to whole groups of steps.
        counted = given.get("steps_per_epoch") or given.get("validation_steps")
        with ExitStack() as stack:
            for watcher in watchers:
                stack.enter_context(watcher.watching(self, dataset, others))
                given["callbacks"] = [*others, *watchers]  # Last, to see what the others did.
            if self._groups_steps and not counted and not execution.watch_each_batch(callbacks):
                self.steps_per_execution = execution.STEPS_AT_ONCE
                stack.callback(setattr, self, "steps_per_execution", 1)
            if self._alone_on_cpu():
                for name in given.keys() & {"x", "validation_data"}:
                    given[name] = datasets.without_autotuning(given[name])
            return super().fit(**given)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "spec": self.spec and self.spec.to_config(),
            "trained_on": provenance.encoded(self.trained_on),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "Model":
        config = dict(config)
        stored, trained_on = config.pop("spec"), config.pop("trained_on", None)
        spec = stored and Spec.from_config(stored)
        model = super().from_config(config, custom_objects)
        model.spec, model.trained_on = spec, provenance.decoded(trained_on)
        return model


def spec_of(model: Any) -> Spec:
    spec = getattr(model, "spec", None)
    if not isinstance(spec, Spec):
        raise CnnkitError(
            f"{getattr(model, 'name', model)!r} is not a model with a cnnkit spec. Use a builder, "
            "or the model that `cnnkit.describe(model, classes=...)` returns."
        )
    return spec
