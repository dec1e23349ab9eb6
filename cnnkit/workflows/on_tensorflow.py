"""Calling a function in a process that has Keras's TensorFlow backend, since one cannot change."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

from cnnkit import backend
from cnnkit.errors import CnnkitError


def call[T](function: Callable[..., T], model: Any, *arguments: Any) -> T:
    """Call `function` with a model, or its path, and other arguments that can be pickled."""
    with tempfile.TemporaryDirectory(prefix="cnnkit-") as folder:
        if isinstance(model, keras.Model):
            model.save(model := Path(folder, "model.keras"))
        message = Path(folder, "message")
        try:
            message.write_bytes(pickle.dumps((function, (model, *arguments))))
        except TypeError, AttributeError, pickle.PicklingError:
            raise CnnkitError(
                f"On the {backend.name()} backend, give the data as a path."
            ) from None
        done = subprocess.run(
            [sys.executable, "-c", f"import {__name__} as own; own.answer()", message],
            env={**os.environ, "KERAS_BACKEND": "tensorflow"},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"The process with TensorFlow failed:\n{done.stderr[-3000:]}")
        result = pickle.loads(message.read_bytes())
    if isinstance(result, Exception):
        raise result
    return result


def answer() -> None:
    """This is all that the other process does."""
    message = Path(sys.argv[1])
    function, arguments = pickle.loads(message.read_bytes())
    try:
        result = function(*arguments)
    except (CnnkitError, OSError) as error:
        result = error
    message.write_bytes(pickle.dumps(result))
