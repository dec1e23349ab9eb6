"""Libraries that may not be installed, each imported when it is first used."""

import functools
import importlib
from contextlib import suppress
from types import ModuleType
from typing import TYPE_CHECKING, Any

import keras

from cnnkit.errors import CnnkitError


def from_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module that one of cnnkit's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise CnnkitError(
            f"{purpose} needs cnnkit's `{extra}` extra. In cnnkit's folder, run "
            f'`pip install ".[{extra}]"`.'
        ) from error


@functools.cache
def tensorflow() -> ModuleType:
    try:
        module = importlib.import_module("tensorflow")
    except ImportError as error:
        raise CnnkitError(
            "Reading data, training by a recipe and exporting need TensorFlow on every backend. "
            "Run `pip install tensorflow`."
        ) from error
    if keras.backend.backend() != "tensorflow":
        # It only prepares data here, and would otherwise take all of the GPU's memory.
        with suppress(RuntimeError):  # The program has set its devices up already.
            module.config.set_visible_devices([], "GPU")
    return module


class _TensorFlow:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__version__":  # Tools that inspect modules ask this.
            raise AttributeError(name)
        setattr(self, name, value := getattr(tensorflow(), name))
        return value


if TYPE_CHECKING:
    import tensorflow as tf
else:
    # This stands for the module, so that models import and fit on other backends without it.
    tf = _TensorFlow()
