"""What the current computation may use: the CPU's lowerings, XLA, the planes layout."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import keras
import tensorflow as tf

_xla_allowed = ContextVar("xla_allowed", default=False)
_small_network = ContextVar("small_network", default=False)


@functools.cache
def _has_accelerator() -> bool:
    return any(device.device_type != "CPU" for device in tf.config.get_visible_devices())


def on_cpu() -> bool:
    return keras.backend.backend() == "tensorflow" and not _has_accelerator()


def lowers(x: Any) -> bool:
    """Say whether `x` is float32 in a CPU graph, with every size known but the batch's.

    Anything else gets the backend's own op: a GPU's is faster, and eagerly, few ops beat many.
    """
    return (
        on_cpu()
        and tf.is_symbolic_tensor(x)
        and x.dtype == tf.float32
        and x.shape[1:].is_fully_defined()
    )


def in_xla() -> bool:
    return tf.__internal__.get_enclosing_xla_context() is not None


@contextmanager
def _setting(variable: ContextVar[bool], value: bool) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def allowing_xla(allowed: bool = True) -> Any:
    """Mark a graph as one that is never exported. TF Serving has XLA turned off."""
    return _setting(_xla_allowed, allowed or _xla_allowed.get())


def may_compile() -> bool:
    return _xla_allowed.get() or in_xla()


def small_network(small: bool = True) -> Any:
    """Mark a graph whose maps are all small, and whose layers all take the planes layout."""
    return _setting(_small_network, small)


def prefers_planes() -> bool:
    # XLA's own convolution gradients are ten times slower than matrix products on a CPU.
    return _small_network.get() or in_xla()


def compiled(function: Callable[..., Any]) -> Any:
    return tf.function(function, jit_compile=True, autograph=False)
