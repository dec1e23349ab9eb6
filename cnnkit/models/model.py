"""`cnnkit.Model`: a functional Keras model that carries its spec."""

import inspect
from contextlib import ExitStack, nullcontext
from typing import Any

import keras
import numpy as np

from cnnkit.errors import CnnkitError
from cnnkit.layers import AuxiliaryHead
from cnnkit.models import execution, objectives
from cnnkit.ops import datasets, framing, placement, reuse, updates
from cnnkit.spec import ImageInput, Spec, Vector

_SPEED_SETTINGS = ("jit_compile", "steps_per_execution")


@keras.saving.register_keras_serializable("cnnkit")
class Model(keras.Model):
    """What the builders and `cnnkit.describe` return. It is used as any Keras model is.

    Attributes:
        spec: What the model takes and gives.

    >>> cnnkit.models.lenet5().spec.input.shape
    (32, 32, 1)
    """

    jit_compile: bool

    # Keras rebuilds a functional subclass from its file only if the signature is exactly this.
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        spec = kwargs.pop("spec", None)
        super().__init__(*args, **kwargs)
        self.spec = spec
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
            return super().call(inputs, training, mask)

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
        ends_in_softmax = getattr(self.layers[-1], "activation", None) is keras.activations.softmax
        for layer in self.layers:
            if isinstance(layer, AuxiliaryHead) and (scores := layer.take_scores()) is not None:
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
        if hasattr(given.get("x"), "element_spec"):
            given.setdefault("shuffle", False)  # A dataset shuffles itself, and Keras would warn.
        callbacks = keras.tree.flatten(given.get("callbacks") or [])
        watchers = [callback for callback in callbacks if hasattr(callback, "watching")]
        others = [callback for callback in callbacks if callback not in watchers]
        # Keras would round these counts up to whole groups of steps.
        counted = given.get("steps_per_epoch") or given.get("validation_steps")
        with ExitStack() as stack:
            for watcher in watchers:
                stack.enter_context(watcher.watching(self, given.get("x"), others))
                given["callbacks"] = [*others, *watchers]  # Last, to see what the others did.
            if self._groups_steps and not counted and not execution.watch_each_batch(callbacks):
                self.steps_per_execution = execution.STEPS_AT_ONCE
                stack.callback(setattr, self, "steps_per_execution", 1)
            if self._alone_on_cpu():
                for name in given.keys() & {"x", "validation_data"}:
                    given[name] = datasets.without_autotuning(given[name])
            return super().fit(**given)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "spec": self.spec and self.spec.to_config()}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "Model":
        config = dict(config)
        stored = config.pop("spec")
        spec = stored and Spec.from_config(stored)
        model = super().from_config(config, custom_objects)
        model.spec = spec
        return model


def spec_of(model: Any) -> Spec:
    spec = getattr(model, "spec", None)
    if not isinstance(spec, Spec):
        raise CnnkitError(
            f"{getattr(model, 'name', model)!r} is not a model with a cnnkit spec. Use a builder, "
            "or the model that `cnnkit.describe(model, classes=...)` returns."
        )
    return spec
