"""`cnnkit.Model`: a functional Keras model that carries its spec."""

from contextlib import ExitStack
from typing import Any

import keras
from keras import ops

from cnnkit.errors import CnnkitError
from cnnkit.spec import Classes, ImageInput, Spec


def centre(images: Any, height: int, width: int) -> Any:
    """Crop a batch of images, or pad it with black, to the given size about its centre."""
    extra = (images.shape[1] - height, images.shape[2] - width)
    if max(extra) > 0:
        top, left = (max(side, 0) // 2 for side in extra)
        images = images[:, top : top + height, left : left + width]
    if min(extra) < 0:
        margins = [(max(-side, 0) // 2, (max(-side, 0) + 1) // 2) for side in extra]
        images = ops.pad(images, [(0, 0), *margins, (0, 0)])
    return images


def _as_input(images: Any, image: ImageInput) -> Any:
    """Accept grey batches without a channel axis, and batches not yet cropped or padded."""
    given = tuple(images.shape)
    if len(given) == 3 and image.shape[2] == 1:
        images = ops.expand_dims(images, -1)
    shape = tuple(images.shape[1:])
    resized = (*image.resize, image.shape[2])
    if shape == resized != image.shape:
        return centre(images, *image.shape[:2])
    if len(shape) != 3 or any(a not in (b, None) for a, b in zip(shape, image.shape, strict=True)):
        accepted = " or ".join(dict.fromkeys(map(str, (image.shape, resized))))
        raise CnnkitError(
            f"The model takes a batch of images of shape {accepted}; got shape {given}. "
            "`cnnkit.data.pipeline` adapts any size."
        )
    return images


@keras.saving.register_keras_serializable("cnnkit")
class Model(keras.Model):
    """What the builders and `cnnkit.describe` return. It is used as any Keras model is.

    Attributes:
        spec: What the model takes and gives.

    >>> cnnkit.models.lenet5().spec.input.shape
    (32, 32, 1)
    """

    # Keras rebuilds a functional subclass from its file only if the signature is exactly this.
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        spec = kwargs.pop("spec", None)
        super().__init__(*args, **kwargs)
        self.spec = spec

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if self.spec is not None and hasattr(inputs, "shape"):
            inputs = _as_input(inputs, self.spec.input)
        return super().__call__(inputs, *args, **kwargs)

    def compile(self, optimizer: Any = "rmsprop", loss: Any = None, **kwargs: Any) -> None:
        """As in Keras, but a classifier given no `loss` gets cross-entropy on integer labels."""
        if loss is None and self.spec is not None and isinstance(self.spec.output, Classes):
            from_logits = not self.spec.output.probabilities
            loss = keras.losses.SparseCategoricalCrossentropy(from_logits)
        super().compile(optimizer, loss, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer is not None:
            self.optimizer.build(self.trainable_variables)

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        if hasattr(x, "element_spec"):
            kwargs.setdefault("shuffle", False)  # A dataset shuffles itself, and Keras would warn.
        callbacks = keras.tree.flatten(kwargs.get("callbacks") or [])
        watchers = [callback for callback in callbacks if hasattr(callback, "watching")]
        others = [callback for callback in callbacks if callback not in watchers]
        with ExitStack() as stack:
            for watcher in watchers:
                stack.enter_context(watcher.watching(self, x, others))
                kwargs["callbacks"] = [*others, *watchers]  # Last, to see what the others did.
            return super().fit(x, *args, **kwargs)

    def inference_function(self, function: Any) -> Any:
        import tensorflow as tf

        return tf.function(function, reduce_retracing=True, autograph=False)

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
