"""What any layer of a model gives for some inputs."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np

from cnnkit.data import Split, files_in
from cnnkit.data.example_files import ExampleFiles
from cnnkit.data.examples import Examples
from cnnkit.data.images import ArrayImages
from cnnkit.data.texts import Texts
from cnnkit.errors import CnnkitError, choose
from cnnkit.models import inference, observing, provenance, registry
from cnnkit.models.bridge import bridged
from cnnkit.models.model import Model
from cnnkit.models.recording import recording
from cnnkit.optional import tf
from cnnkit.tasks import Vector

_ARRAY_VALUES_AT_ONCE = 1 << 22


def _examples(model: Model, inputs: Any) -> Examples:
    if isinstance(inputs, np.ndarray) and inputs.dtype.kind not in "UO":
        return ArrayImages("`inputs`", inputs)
    given = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    if not given:
        raise CnnkitError("`inputs` is empty.")
    if model.spec.input.kind == Texts.kind:
        return Texts("`inputs`", [*map(str, given)])
    files = ExampleFiles(Path(), [*map(str, files_in(given))], "features")
    for row, reason in files.unreadable(model.spec.input.as_image()).items():
        raise CnnkitError(f"{files.name(row)} cannot be read: {reason}.")
    return files


def _output_of(model: Model, layer: Any, pooled: bool, inputs: Any) -> Any:
    with recording([layer]) as steps:
        model(inputs, training=False)
    values = keras.ops.cast(steps[0].output if steps else inputs, "float32")
    return observing.pooled(values) if pooled else values


def features(model: Any, inputs: Any, layer: str | None = None) -> np.ndarray:
    """Return a layer's activations, with a row for each input.

    Args:
        model: A model, a run folder or a `.keras` file.
        inputs: Files and folders, sentences, a split, an array of pictures of any one size, or an
            array that the model takes as it is.
        layer: Its name, at any depth. By default, the pooled features under the model's head.

    >>> test, model = cnnkit.data.load("digits").test, cnnkit.models.lenet5(weights="mnist")
    >>> cnnkit.features(model, test).shape, cnnkit.features(model, test.sample(4), "C3").shape
    ((2000, 84), (4, 10, 10, 16))
    """
    model = registry.trained(model)
    if (name := layer or model.spec.parts.features) is None:
        raise CnnkitError(
            f"The head of {model.name!r} cannot be told from the rest. Name a `layer`."
        )
    # Where a name is used twice, the outer layer has it.
    layers = {x.name: x for x in (*provenance.layers_of(model), *model.layers) if x is not model}
    network = bridged(model, partial(_output_of, model, choose("layer", name, layers), not layer))
    input_spec, is_prepared = model.spec.input, False
    batches: Iterable[Any]
    if isinstance(inputs, np.ndarray):
        is_prepared = tf.TensorShape(input_spec.shape).is_compatible_with(inputs.shape[1:])
    if is_prepared:
        pieces = min(-(-inputs.size // _ARRAY_VALUES_AT_ONCE), len(inputs))
        batches = (piece.astype(input_spec.dtype) for piece in np.array_split(inputs, pieces or 1))
    else:
        if not isinstance(inputs, Split):
            count = len((examples := _examples(model, inputs)).digests)
            inputs = Split("all", examples, np.arange(count), Vector(), np.zeros((count, 0)))
        inputs.examples.require(input_spec.kind)
        batches = input_spec.batches(inputs)
        network = partial(input_spec.answering(False), network)
    graph = inference.cached_graph(
        model, ("features", layer, is_prepared), lambda: inference.for_inference(network)
    )
    return np.concatenate([graph(tf.convert_to_tensor(batch)) for batch in batches])
