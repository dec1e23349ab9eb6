"""What an exported model takes and gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from cnnkit.inputs import frames, image, kinds, text, views
from cnnkit.models.model import Model, spec_of
from cnnkit.spec import AudioInput, Classes, FramePairInput, Map, Mask, Spec, TextInput

DEFAULT = "serving_default"
TOP = 5
Tensors = dict[str, tf.Tensor]


@dataclass(frozen=True)
class Signature:
    """A function of named inputs, and a batch on which it is checked and warmed up."""

    inputs: list[tf.TensorSpec]
    function: Callable[..., Tensors]
    samples: list[np.ndarray]

    def named_samples(self) -> Mapping[str, np.ndarray]:
        return {spec.name: sample for spec, sample in zip(self.inputs, self.samples, strict=True)}


def outputs(spec: Spec, values: tf.Tensor) -> Tensors:
    if isinstance(spec.output, Mask):
        names = tf.tile(tf.constant([spec.output.names]), (tf.shape(values)[0], 1))
        return {"mask": tf.argmax(values, -1, tf.int32), "labels": names}
    if isinstance(spec.output, Map):
        offsets, mass = frames.peaks(values)
        return {"map": values, "offset": offsets, "score": mass}
    if not isinstance(spec.output, Classes):
        return {"features": values}
    scores, places = tf.math.top_k(values, min(TOP, len(spec.output.names)))
    labels = tf.gather(tf.constant(spec.output.names), places)
    return {
        "label": labels[:, 0],
        "score": scores[:, 0],
        "top_labels": labels,
        "top_scores": scores,
        "probabilities": values,
    }


def _features(model: Model, inputs: tf.Tensor) -> Tensors:
    if not (name := getattr(spec_of(model).output, "features", None)):
        return {}
    below = Model(model.input, model.get_layer(name).output)
    return {"features": tf.cast(below(inputs, training=False), tf.float32)}


def _tensor(model: Model) -> Signature:
    spec = spec_of(model)
    taken, random = spec.input, np.random.default_rng(0)

    def answer(inputs: tf.Tensor) -> Tensors:
        # The server does not compare a request's shape with the signature's.
        inputs = tf.ensure_shape(inputs, (None, *taken.shape))
        run = views.answer_words if isinstance(taken, TextInput) else views.answer
        return outputs(spec, run(model, inputs)) | _features(model, inputs)

    low, high = {"text": (0, 3), "audio": (-1, 1)}.get(taken.kind, (0, 255))
    sample = random.uniform(low, high, (1, *(side or 9 for side in taken.shape))).astype(
        taken.dtype
    )
    name = "words" if isinstance(taken, TextInput) else taken.kind
    return Signature([tf.TensorSpec((None, *taken.shape), taken.dtype, name)], answer, [sample])


def default(model: Model, ten_crop: bool = False) -> Signature:
    spec, from_tensor = spec_of(model), _tensor(model).function
    taken = spec.input
    if ten_crop:
        views.check_ten_crop(model)
    if isinstance(taken, TextInput):
        text.to_input(tf.constant([""]), taken)  # Says now, not from inside a trace, if it cannot.
        return Signature(
            [tf.TensorSpec((None,), tf.string, "text")],
            lambda texts: outputs(spec, views.answer_texts(model, tf.ensure_shape(texts, (None,)))),
            [text.samples()],
        )
    if isinstance(taken, FramePairInput):

        def track(encoded: tf.Tensor, boxes: tf.Tensor) -> Tensors:
            encoded, boxes = (
                tf.ensure_shape(encoded, (None, 2)),
                tf.ensure_shape(boxes, (None, 2, 4)),
            )
            found = from_tensor(frames.to_input(encoded, boxes, taken))
            return found | {"box": frames.moved(boxes[:, 1], found["offset"], taken)}

        inputs = [
            tf.TensorSpec((None, 2), tf.string, "bytes"),
            tf.TensorSpec((None, 2, 4), name="boxes"),
        ]
        boxes = np.full((1, 2, 4), (20, 10, 16, 24), "float32")
        return Signature(inputs, track, [image.samples()[[[1, 1]]], boxes])

    module = kinds.MODULES[taken.kind]

    def from_files(encoded: tf.Tensor) -> Tensors:
        if isinstance(taken, AudioInput):
            return outputs(spec, views.answer_sounds(model, tf.ensure_shape(encoded, (None,))))
        canvases = tf.map_fn(
            lambda data: module.bytes_to_canvas(data, taken),
            encoded,
            fn_output_signature=tf.TensorSpec(taken.canvas, taken.canvas_dtype),
            # Each may hold a full-size photo in memory.
            parallel_iterations=1 if tf.executing_eagerly() else 4,
        )
        answers = outputs(spec, views.answer_canvases(model, canvases, ten_crop))
        return answers | _features(model, module.to_input(canvases, taken))

    return Signature([tf.TensorSpec((None,), tf.string, "bytes")], from_files, [module.samples()])


def signatures(model: Model, ten_crop: bool) -> dict[str, Signature]:
    return {DEFAULT: default(model, ten_crop), "tensor": _tensor(model)}
