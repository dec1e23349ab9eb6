"""The same network with one thing changed."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import keras

from cnnkit import backend
from cnnkit import layers as own
from cnnkit.activations import scaled_tanh
from cnnkit.errors import CnnkitError, choose
from cnnkit.layers.window_pooling import WindowPooling
from cnnkit.models import provenance
from cnnkit.models.model import Model, spec_of
from cnnkit.spec import Parts, Spec

type Layers = list[keras.Layer]

_POOLINGS: dict[str, Callable[..., keras.Layer]] = {
    "max": own.MaxPooling2D,
    "average": keras.layers.AveragePooling2D,
    "l2": own.LpPooling2D,
    "stochastic": own.StochasticPooling2D,
    "mixed": own.MixedPooling2D,
}
_POOLINGS_IN_TIME = {"max": keras.layers.MaxPooling1D, "average": keras.layers.AveragePooling1D}
_NORMALISATIONS: dict[str, Callable[..., keras.Layer] | None] = {
    "lrn": own.LocalResponseNormalization,
    # At Keras's 0.99, the few steps on a small data set would leave the statistics far behind.
    "batch": lambda name: keras.layers.BatchNormalization(momentum=0.9, name=name),
    "none": None,
}
_POOLING = (
    keras.layers.MaxPooling2D | keras.layers.AveragePooling2D | WindowPooling | own.Subsampling
)
_POOLING_IN_TIME = keras.layers.MaxPooling1D | keras.layers.AveragePooling1D
_NORMALISATION = own.LocalResponseNormalization | keras.layers.BatchNormalization
_CONVOLUTION = keras.layers.Conv1D | keras.layers.Conv2D | own.LocallyConnected2D
_KINDS = ("activation", "pooling", "normalisation")


def _copy(layer: keras.Layer, **changes: Any) -> keras.Layer:
    return type(layer).from_config(layer.get_config() | changes)


def _activation_function(activation: Any) -> Any:
    try:
        return scaled_tanh if activation == "scaled_tanh" else keras.activations.get(activation)
    except ValueError:
        raise CnnkitError(
            f"Unknown activation {activation!r}. Give one of Keras's, such as relu, or scaled_tanh."
        ) from None


def _with_activation(layer: keras.Layer, activation: Any) -> Layers | None:
    function = _activation_function(activation)
    if isinstance(layer, keras.layers.ReLU | keras.layers.LeakyReLU):
        return [keras.layers.Activation(function, name=layer.name)]
    if getattr(layer, "activation", keras.activations.linear) is keras.activations.linear:
        return None
    return [_copy(layer, activation=keras.activations.serialize(function))]


def _with_pooling(layer: keras.Layer, pooling: str) -> Layers | None:
    if isinstance(layer, _POOLING_IN_TIME):
        make = choose("pooling for sounds", pooling, _POOLINGS_IN_TIME)
        return [make(layer.pool_size, layer.strides, layer.padding, name=layer.name)]
    if not isinstance(layer, _POOLING):
        return None
    make, size = choose("pooling", pooling, _POOLINGS), layer.pool_size
    strides, padding = getattr(layer, "strides", size), getattr(layer, "padding", "valid")
    if not issubclass(make, WindowPooling):  # type: ignore[arg-type]
        return [make(size, strides, padding, name=layer.name)]
    size, strides = (keras.tree.flatten(sides)[0] for sides in (size, strides))
    pooled = make(size, strides, name=layer.name)
    if padding == "valid":
        return [pooled]
    extra = (max(size - (side % strides or strides), 0) for side in layer.input.shape[1:3])
    margins = [(total // 2, total - total // 2) for total in extra]
    return [keras.layers.ZeroPadding2D(margins, name=f"{layer.name}_border"), pooled]


class _Changes:
    """Gives the layers that take each layer's place, and counts what each change has met."""

    def __init__(self, model: Model, kinds: Mapping[str, Any], named: Mapping[str, Any]) -> None:
        every = list(provenance.layers_of(model))
        for name in named:
            choose("layer", name, {layer.name: layer for layer in every[2:]})
        self._kinds, self._named = kinds, named
        self._has_normalisation = any(isinstance(layer, _NORMALISATION) for layer in every)
        # The head keeps its activation. If it is inside a user's model, it is that one's end.
        names, head = [layer.name for layer in model.layers], model.spec.parts.head
        if head:
            self._head = model.layers[names.index(head) :]
        elif model.spec.parts.features is None:
            self._head = every[max(i for i, layer in enumerate(every) if layer.weights) :]
        else:
            self._head = []
        self.met: Counter[str] = Counter()
        self.made: dict[keras.Layer, Layers] = {}

    def _normalised(self, layer: keras.Layer, layers: Layers) -> Layers | None:
        make = choose("normalisation", self._kinds["normalisation"], _NORMALISATIONS)
        if isinstance(layer, _NORMALISATION):
            return [make(name=layer.name)] if make else []
        if make and isinstance(layer, _CONVOLUTION) and not self._has_normalisation:
            return [*layers, make(name=f"{layer.name}_norm")]
        return None

    def _new(self, layer: keras.Layer) -> Layers:
        if layer.name in self._named:
            if (given := self._named[layer.name]) is None:
                return []
            given.name = layer.name  # Recipes know layers by their names.
            return [given]
        if isinstance(layer, keras.Model):
            return [self.rebuilt(layer)]
        if isinstance(layer, own.AuxiliaryHead) and isinstance(layer.head, keras.Model):
            self._head += layer.head.layers[-1:]
            return [own.AuxiliaryHead(self.rebuilt(layer.head), layer.loss_weight, name=layer.name)]
        layers = [_copy(layer)]
        for kind, value in self._kinds.items() if layer not in self._head else ():
            if kind == "normalisation":
                changed = self._normalised(layer, layers)
            else:
                changed = (_with_pooling if kind == "pooling" else _with_activation)(layer, value)
            if changed is not None:
                layers = changed
                self.met[kind] += 1
        return layers

    def of(self, layer: keras.Layer) -> Layers:
        if layer not in self.made:  # A shared layer stays shared.
            self.made[layer] = self._new(layer)
        return self.made[layer]

    def _call(self, step: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(step, keras.Layer):
            return step(*args, **kwargs)
        if not (layers := self.of(step)):
            return keras.tree.flatten(args)[0]
        x = layers[0](*args, **(kwargs if type(layers[0]) is type(step) else {}))
        for layer in layers[1:]:
            x = layer(x)
        return x

    def rebuilt(self, model: keras.Model) -> keras.Model:
        if isinstance(model, keras.Sequential):
            layers = (new for layer in model.layers for new in self.of(layer))
            return keras.Sequential([*layers], name=model.name)
        plain = keras.Model(model.input, model.output, name=model.name)
        return keras.models.clone_model(plain, clone_function=lambda x: x, call_function=self._call)


def _carry_weights(made: Mapping[keras.Layer, Layers], named: Mapping[str, Any]) -> None:
    """Copy each layer's weights and random state to its copy, unless their shapes have changed."""
    for old, layers in made.items():
        if (
            layers
            and old.name not in named
            and not isinstance(old, keras.Model | own.AuxiliaryHead)
        ):
            pairs = old.variables, layers[0].variables
            if [v.shape for v in pairs[0]] == [v.shape for v in pairs[1]]:
                for theirs, ours in zip(*pairs, strict=True):
                    ours.assign(theirs)


def vary(
    model: Model,
    activation: Any = None,
    pooling: str | None = None,
    normalisation: str | None = None,
    layers: Mapping[str, keras.Layer | None] | None = None,
) -> Model:
    """Return a copy of a model with some changes. It keeps the spec, and so the recipes.

    It also has a copy of every weight whose shape is unchanged. The head is changed only by name.

    Args:
        activation: A name or a function, for every layer that has one.
        pooling: "max", "average", "l2", "stochastic" or "mixed", with the same windows.
        normalisation: "lrn", "batch" or "none", in place of the network's own. If it has none, it
            gets one after each convolution.
        layers: By a layer's name, another layer that takes that name, or None to leave it out.

    >>> varied = cnnkit.vary(cnnkit.models.lenet5(), activation="relu", pooling="max")
    >>> varied.get_layer("C1").activation.__name__, type(varied.get_layer("S2")).__name__
    ('relu', 'MaxPooling2D')
    """
    spec, named = spec_of(model), dict(layers or {})
    given = zip(_KINDS, (activation, pooling, normalisation), strict=True)
    kinds = {kind: value for kind, value in given if value is not None}
    if wrong := [name for name, x in named.items() if not isinstance(x, keras.Layer | None)]:
        raise CnnkitError(f"`layers` must give a Keras layer or None for {wrong[0]!r}.")
    changes = _Changes(model, kinds, named)
    try:
        with backend.scope_of(model):
            plain = changes.rebuilt(model)
    except ValueError as error:
        if isinstance(error, CnnkitError):
            raise
        cause = str(error).strip().splitlines()[0]
        raise CnnkitError(
            f"{model.name} does not fit together with these changes: {cause}"
        ) from error
    if unmet := [kind for kind in kinds if not changes.met[kind]]:
        raise CnnkitError(f"{model.name} has no {unmet[0]} that can be changed.")
    if plain.output_shape != model.output_shape and spec.output.units:
        raise CnnkitError(
            f"With these changes, {model.name} gives shape {plain.output_shape} and not "
            f"{model.output_shape}."
        )
    drawn = {
        provenance.weight_digest(weight)
        for new in chain.from_iterable(changes.made.values())
        if new.weights and not (new in named.values() and provenance.has_learned(new))
        for weight in new.weights
    }
    _carry_weights(changes.made, named)
    record = {kind: getattr(value, "__name__", str(value)) for kind, value in kinds.items()}
    record |= {name: type(x).__name__ if x else "none" for name, x in named.items()}
    spec = replace(
        spec,
        output=spec.output.uncalibrated() if record else spec.output,
        parts=Parts(),
        variations={**spec.variations, **record},
    )
    with backend.scope_of(model):
        varied = Model(plain.input, plain.output, name=model.name, spec=spec)
    varied.trained_on = model.trained_on
    if not record:
        varied.take_findings(model)
    varied.random_start = model.random_start and model.random_start | drawn
    return varied


def arguments_of(words: Mapping[str, Any]) -> dict[str, Any]:
    """Read changes as a spec and `--vary` have them, where "none" leaves a named layer out."""
    words = {"normalisation" if k == "normalization" else k: v for k, v in words.items()}
    arguments = {kind: words.pop(kind) for kind in _KINDS if kind in words}
    named = dict(words.pop("layers", None) or {})
    for name, value in words.items():
        if isinstance(value, str) and value.lower() != "none":
            raise CnnkitError(
                f"{name}={value} is no change that words can make. Change {', '.join(_KINDS)}, or "
                "leave a layer out with LAYER=none. For another layer, use `cnnkit.vary`."
            )
        named[name] = None if isinstance(value, str) else value
    return arguments | {"layers": named}


def varied_like(trained: Spec, model: Model) -> Model:
    """Give a new model the changes that a trained one had, so that its weights fit."""
    if not trained.variations or trained.network != model.spec.network:
        return model
    try:
        return vary(model, **arguments_of(trained.variations))
    except CnnkitError as error:
        raise CnnkitError(
            "`weights` is from a network that was varied with layers or functions of your own. "
            "Open it with `cnnkit.models.load`, and train that model."
        ) from error
