"""`cnnkit.Model`: a functional Keras model that carries its spec."""

import inspect
from collections.abc import Hashable
from contextlib import ExitStack
from typing import Any

import keras
import numpy as np

from cnnkit import private
from cnnkit.errors import CnnkitError
from cnnkit.layers import AuxiliaryHead, Scaling
from cnnkit.models import parts, provenance
from cnnkit.models.execution import FastOnCPU
from cnnkit.models.novelty import Novelty
from cnnkit.ops import placement
from cnnkit.spec import Spec


class _Traces:
    """A model's graphs, and what they hold as constants. Keras does not look inside this."""

    def __init__(self, model: keras.Model) -> None:
        layers = list(provenance.layers_of(model))
        self.scalings = [layer for layer in layers if isinstance(layer, Scaling)]
        self.heads = [layer for layer in layers if isinstance(layer, AuxiliaryHead)]
        self.constants: object = None
        self.graphs: dict[Hashable, Any] = {}


@keras.saving.register_keras_serializable("cnnkit")
class Model(FastOnCPU):
    """What the builders and `cnnkit.describe` return. It is used as any Keras model is.

    Attributes:
        spec: What the model takes and gives.
        trained_on: A hash of each example that `cnnkit.train`, or `fit` on a pipeline, has shown
            it. It is saved with the model, and `cnnkit.evaluate` leaves those examples out. None
            if there is no record.
        novelty: How it tells an input that is unlike its training data. `cnnkit.train` fits this
            for a classifier, and `fit` drops it, since it belongs to the weights.
        cross_validated: "ridge" or "balanced ridge", if only its head has learned from its
            examples, in that way. They can then still measure it.

    >>> cnnkit.models.lenet5().spec.input.shape
    (32, 32, 1)
    """

    # Keras rebuilds a functional subclass from its file only if the signature is exactly this.
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        spec = kwargs.pop("spec", None)
        super().__init__(*args, **kwargs)
        self.spec: Any = spec and parts.completed(spec, self)
        self.trained_on: np.ndarray | None = None
        self.novelty: Novelty | None = None
        self.cross_validated: str | None = None
        # The digests of the weights that a builder drew at random, and the run last started.
        self.random_start: frozenset[bytes] = frozenset()
        self.last_start: tuple[str, str] | None = None
        self._traces = _Traces(self)

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(self.accepted(inputs), *args, **kwargs)

    def stateless_call(
        self, weights: Any, state: Any, inputs: Any, *args: Any, **kwargs: Any
    ) -> Any:
        """JAX's steps come this way, and not through `__call__`."""
        return super().stateless_call(weights, state, self.accepted(inputs), *args, **kwargs)

    def accepted(self, inputs: Any) -> Any:
        return self.spec.input.accepted(self._scaled(inputs)) if self.spec else inputs

    def _scaled(self, x: Any) -> Any:
        return self.spec.input.from_array(x) if self.spec and isinstance(x, np.ndarray) else x

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        return super().predict(self._scaled(x), *args, **kwargs)

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        return super().evaluate(self._scaled(x), *args, **kwargs)

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        return self._finished(super().call(inputs, training, mask))

    def _finished(self, outputs: Any) -> Any:
        return self.spec.output.finished(outputs) if self.spec else outputs

    def scaling_values(self) -> list[dict[str, Any]]:
        return [layer.values() for layer in self._traces.scalings]

    def _forget_stale_graphs(self) -> None:
        constants = (self.spec, self.scaling_values(), placement.on_cpu())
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

    def compile(
        self, optimizer: Any = "rmsprop", loss: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        """As in Keras, with these defaults.

        With no `loss`, the model gets the one that suits its task and its pipeline. On a CPU, a
        small network is trained with XLA, several steps at once, unless `jit_compile` or
        `steps_per_execution` says otherwise.
        """
        if loss is None and self.spec is not None:
            loss = self.spec.output.loss(self.spec.output.ends_in_scores)
        super().compile(optimizer, loss, *args, **kwargs)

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
        for layer in self._traces.heads:
            if (scores := layer.take_scores()) is not None:
                answers = keras.ops.cast(scores, "float32")
                answers = self._finished(
                    keras.activations.get(parts.last_activation(self))(answers)
                )
                loss += layer.loss_weight * private.compiled_loss(self, y, answers, sample_weight)
        return loss

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(keras.Model.fit).bind(self, *args, **kwargs).arguments
        del given["self"]
        self.novelty = self.cross_validated = None
        given["x"] = dataset = self._scaled(given.get("x"))
        if hasattr(dataset, "element_spec"):
            given.setdefault("shuffle", False)  # A dataset shuffles itself, and Keras would warn.
        if hasattr(dataset, "identities"):
            self.trained_on = provenance.joined(self.trained_on, dataset.identities())
        if given.get("class_weight") and self.spec:
            given = self.spec.output.with_class_weights(given)
        callbacks = keras.tree.flatten(given.get("callbacks") or [])
        watchers = [callback for callback in callbacks if hasattr(callback, "watching")]
        others = [callback for callback in callbacks if callback not in watchers]
        with ExitStack() as stack:
            for watcher in watchers:
                stack.enter_context(watcher.watching(self, dataset, others))
                given["callbacks"] = [*others, *watchers]  # Last, to see what the others did.
            return super().fit(**given)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "spec": self.spec and self.spec.to_config(),
            "trained_on": provenance.encoded(self.trained_on),
            "novelty": self.novelty and self.novelty.to_config(),
            "cross_validated": self.cross_validated,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Model:
        config = dict(config)
        stored, trained_on = config.pop("spec"), config.pop("trained_on", None)
        novelty, cross_validated = config.pop("novelty", None), config.pop("cross_validated", None)
        spec = stored and Spec.from_config(stored)
        model = super().from_config(config, custom_objects)
        model.spec = spec and parts.completed(spec, model)
        model.trained_on = provenance.decoded(trained_on)
        model.novelty = novelty and Novelty.from_config(novelty)
        model.cross_validated = cross_validated
        return model

    def take_findings(self, trained: Model) -> None:
        """Take what training has found out about a model that has the same weights."""
        self.novelty, self.cross_validated = trained.novelty, trained.cross_validated


def spec_of(model: Any) -> Spec:
    spec = getattr(model, "spec", None)
    if not isinstance(spec, Spec):
        raise CnnkitError(
            f"{getattr(model, 'name', model)!r} is not a model with a cnnkit spec. Use a builder, "
            "or the model that `cnnkit.describe(model, classes=...)` returns."
        )
    return spec
