"""What an exported model takes and gives: its input says the one, and its task the other."""

from functools import partial

import numpy as np
import tensorflow as tf

from cnnkit.inputs.base import Signature, Tensors
from cnnkit.models import inference
from cnnkit.models.model import Model, spec_of

DEFAULT = "serving_default"


def _outputs(model: Model, answers: tf.Tensor, inputs: tf.Tensor | None) -> Tensors:
    spec = spec_of(model)
    outputs = spec.output.served(answers)
    if spec.serves_features and inputs is not None and spec.parts.head:
        backbone = Model(model.input, model.get_layer(spec.parts.features).output)
        return {"features": tf.cast(backbone(inputs, training=False), tf.float32)} | outputs
    return outputs


def _tensor(model: Model) -> Signature:
    input_spec = spec_of(model).input

    def served(inputs: tf.Tensor) -> Tensors:
        # The server does not compare a request's shape with the signature's.
        inputs = tf.ensure_shape(inputs, (None, *input_spec.shape))
        return _outputs(model, inference.answer(model, inputs), inputs)

    shape = (1, *(side or 9 for side in input_spec.shape))
    sample = np.random.default_rng(0).uniform(*input_spec.usual_range, shape)
    tensor = tf.TensorSpec((None, *input_spec.shape), input_spec.dtype, input_spec.tensor_name)
    return Signature([tensor], served, [sample.astype(input_spec.dtype)])


def default(model: Model, ten_crop: bool = False) -> Signature:
    spec = spec_of(model)
    spec.output.check_crops(ten_crop)
    return spec.input.signature(
        partial(inference.answer, model), partial(_outputs, model), ten_crop
    )


def signatures(model: Model, ten_crop: bool) -> dict[str, Signature]:
    return {DEFAULT: default(model, ten_crop), "tensor": _tensor(model)}
