"""Published weights, as records with one loader."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import safe_open

from cnnkit.errors import CnnkitError
from cnnkit.models import parts, storage
from cnnkit.models.model import Model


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


def load(record: TrainedWeights, model: Model) -> None:
    """Fill a model. With other classes than the weights had, its head starts anew."""
    if isinstance(record.source, Path):
        return storage.transfer_weights(storage.load(record.source), model)
    zero_head(model)
    is_same_task = model.spec.output.units == len(record.class_names)
    kept = [] if is_same_task else parts.head_layers(model)
    with safe_open(download(record.source), "numpy") as stored:
        for layer in model.layers:
            if (key := record.keys.get(layer.name)) is None or layer in kept:
                continue
            kernel, bias = (stored.get_tensor(f"{key}.{part}") for part in ("weight", "bias"))
            # A dense layer may be stored as a convolution, and its rows then need this order too.
            kernel = kernel.transpose(2, 3, 1, 0) if kernel.ndim == 4 else kernel.T
            if kernel.size != np.prod(layer.kernel.shape):
                raise CnnkitError(
                    f"The weights from {record.source} do not fit layer {layer.name!r}. They need "
                    "three channels and, with the top, the network's own `input_shape`."
                )
            layer.set_weights([kernel.reshape(layer.kernel.shape), bias])
    return model.get_layer(model.spec.parts.scaling).set_values(*record.scaling)
