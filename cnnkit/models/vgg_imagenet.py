"""Torchvision's ImageNet weights for VGG-16 (BSD 3-Clause), as published by timm."""

import numpy as np
from safetensors import safe_open

from cnnkit.errors import CnnkitError
from cnnkit.layers import Conv2D, Dense
from cnnkit.models.model import Model

REPOSITORY = "timm/vgg16.tv_in1k"
_DENSE_KEYS = {"fc6": "pre_logits.fc1", "fc7": "pre_logits.fc2", "fc8": "head.fc"}


def download() -> str:
    import huggingface_hub  # Slow to import, and rarely needed.

    try:
        return huggingface_hub.hf_hub_download(REPOSITORY, "model.safetensors")
    except OSError as error:
        raise CnnkitError(
            f"The ImageNet weights could not be fetched from huggingface.co/{REPOSITORY}: "
            f"{str(error).splitlines()[0]}"
        ) from error


def load(model: Model) -> None:
    """Fill a VGG-16. With other classes than ImageNet's 1,000, the last layer starts at zero."""
    with safe_open(download(), "numpy") as stored:
        numbers = {int(key.split(".")[1]) for key in list(stored.keys()) if "features" in key}
        convolutions = [layer for layer in model.layers if isinstance(layer, Conv2D)]
        keys = {
            layer: f"features.{number}"
            for layer, number in zip(convolutions, sorted(numbers), strict=True)
        }
        keys |= {layer: _DENSE_KEYS[layer.name] for layer in model.layers if type(layer) is Dense}
        for layer, key in keys.items():
            kernel, bias = (stored.get_tensor(f"{key}.{part}") for part in ("weight", "bias"))
            if layer.name == "fc8" and layer.units != len(bias):
                # Random weights would add noise that a few photos cannot train away.
                layer.set_weights([0 * weight for weight in layer.get_weights()])
                continue
            # fc6 and fc7 are stored as convolutions too, so their rows need this same order.
            kernel = kernel.transpose(2, 3, 1, 0) if kernel.ndim == 4 else kernel.T
            if kernel.size != np.prod(layer.kernel.shape):
                raise CnnkitError(
                    f"The ImageNet weights do not fit layer {layer.name!r}. They need three "
                    "channels and, with the top, input_shape=(224, 224, 3)."
                )
            layer.set_weights([kernel.reshape(layer.kernel.shape), bias])
    model.get_layer("scaling").set_values(
        centre=255 * np.array([0.485, 0.456, 0.406]), spread=255 * np.array([0.229, 0.224, 0.225])
    )
