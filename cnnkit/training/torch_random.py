"""PyTorch's own random state. On that backend, dropout draws from it, not from Keras's seeds."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np


def _generators() -> dict[str, Any]:
    """Return the module that has the state of the device in use. Other backends have none."""
    if keras.backend.backend() != "torch":
        return {}
    import torch

    device = keras.ops.zeros(()).device.type
    return {f"torch/{device}": torch if device == "cpu" else torch.get_device_module(device)}


def state() -> dict[str, np.ndarray]:
    return {name: own.get_rng_state().numpy() for name, own in _generators().items()}


def restore(stored: Mapping[str, np.ndarray]) -> None:
    for name, own in _generators().items():
        if name in stored:
            own.set_rng_state(keras.ops.convert_to_tensor(stored[name]).cpu())


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    before = state()
    for own in _generators().values():
        own.manual_seed(seed)
    try:
        yield
    finally:
        restore(before)
