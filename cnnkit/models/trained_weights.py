"""Published weights, as records with one loader."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors import safe_open

from cnnkit.errors import CnnkitError
from cnnkit.models import parts, storage
from cnnkit.models.model import Model
from cnnkit.tasks import Classes


@dataclass(frozen=True)
class TrainedWeights:
    """Where weights are, and what goes with them.

    Attributes:
        source: A repository on huggingface.co with PyTorch's tensors, or a model in this package.
        keys: Each layer's tensors in that repository, by the layer's name.
        scaling: The centre and the spread of each channel. A model in this package has its own.
    """

    source: str | Path
    licence: str
    class_names: tuple[str, ...] = field(repr=False)
    keys: Mapping[str, str] = field(default_factory=dict, repr=False)
    scaling: tuple[tuple[float, ...], ...] = ()


def download(repository: str) -> str:
    import huggingface_hub  # Slow to import, and rarely needed.

    try:
        return huggingface_hub.hf_hub_download(repository, "model.safetensors")
    except Exception as error:  # A dropped connection raises the HTTP library's own kinds.
        raise CnnkitError(
            f"The weights could not be fetched from huggingface.co/{repository}: "
            f"{(str(error).strip() or type(error).__name__).splitlines()[0]}"
        ) from error


def zero_head(model: Model) -> None:
    """On trained features, random weights would add noise that a few photos cannot train away."""
    for layer in parts.head_layers(model):
        layer.set_weights([0 * weight for weight in layer.get_weights()])


def _tensors(stored: Any, key: str, layer: keras.Layer) -> list[np.ndarray]:
    """Return a layer's weights, in Keras's order and with its axes."""
    if key in stored.keys():  # noqa: SIM118 - It is no dict.
        return [stored.get_tensor(key)]
    names = ("weight", "bias", "running_mean", "running_var")[: len(layer.weights)]
    first, *others = (stored.get_tensor(f"{key}.{name}") for name in names)
    # A dense layer may be stored as a convolution, and its rows then need this order too.
    return [first.transpose(2, 3, 1, 0) if first.ndim == 4 else first.T, *others]


def load(record: TrainedWeights, model: Model) -> None:
    """Fill a model. With other classes or options than the weights had, its head starts anew."""
    if isinstance(record.source, Path):
        return storage.transfer_weights(storage.load(record.source), model)
    theirs = Classes(record.class_names, named=False)
    inherited = None if model.spec.options else model.spec.output.inherited(theirs)
    model.spec = replace(model.spec, output=inherited or model.spec.output)
    zero_head(model)
    new = [] if inherited else parts.head_layers(model)
    with safe_open(download(record.source), "numpy") as stored:
        for layer in model.layers:
            if (key := record.keys.get(layer.name)) is None or layer in new:
                continue
            pairs = list(zip(_tensors(stored, key, layer), layer.weights, strict=True))
            if any(tensor.size != np.prod(weight.shape) for tensor, weight in pairs):
                raise CnnkitError(
                    f"The weights from {record.source} do not fit layer {layer.name!r}. They need "
                    "three channels and, for VGG with its top, the network's own `input_shape`."
                )
            layer.set_weights([tensor.reshape(weight.shape) for tensor, weight in pairs])
    return model.get_layer(model.spec.parts.scaling).set_values(*record.scaling)
