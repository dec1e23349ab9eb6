"""Which backend Keras has, and which device it computes on."""

import os
import platform
import re
import subprocess
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import keras

from cnnkit.errors import CnnkitError
from cnnkit.optional import tf

NAMES = {"tensorflow": "TensorFlow", "torch": "PyTorch", "jax": "JAX"}


def name() -> str:
    return NAMES.get(keras.backend.backend(), keras.backend.backend())


def is_tensorflow() -> bool:
    return keras.backend.backend() == "tensorflow"


def is_tf_tensor(x: Any) -> bool:
    return is_tensorflow() and isinstance(x, tf.Tensor)


def require_tensorflow(what: str) -> None:
    if not is_tensorflow():
        raise CnnkitError(
            f"{what} needs Keras's TensorFlow backend, and this is {name()}. Set "
            "KERAS_BACKEND=tensorflow."
        )


def scope_of(model: keras.Model) -> AbstractContextManager[Any]:
    """Return the scope in which new weights go on a model's devices."""
    return model.distribute_strategy.scope() if is_tensorflow() else nullcontext()


def uses_gpu() -> bool:
    return "cpu" not in str(keras.ops.zeros(()).device).lower()


def _has_nvidia_gpu() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):  # The user has hidden it.
        return False
    try:
        return (
            b"GPU 0" in subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=5).stdout
        )
    except OSError, subprocess.TimeoutExpired:
        return False


def unused_gpu() -> str | None:
    """Say how to use this machine's GPU, if it has one that Keras does not compute on."""
    is_apple = (sys.platform, platform.machine()) == ("darwin", "arm64")
    if uses_gpu() or not (is_apple or _has_nvidia_gpu()):
        return None
    advice = "Install PyTorch with support for it, and set KERAS_BACKEND=torch."
    if sys.platform == "linux":
        advice = {
            "tensorflow": """In cnnkit's folder, run `pip install ".[gpu]"`.""",
            "jax": 'Run `pip install "jax[cuda13]"`.',
        }.get(keras.backend.backend(), "Install PyTorch's CUDA build.")
    return f"This machine has a GPU, which {name()} does not use. {advice}"


def is_out_of_memory(error: BaseException) -> bool:
    """Each backend has its own kind of error for a full GPU, and may wrap it in another."""
    pattern = r"MemoryError|ResourceExhausted|RESOURCE_EXHAUSTED|(?i:out of memory)"
    return bool(re.search(pattern, f"{type(error).__name__} {error}"))
