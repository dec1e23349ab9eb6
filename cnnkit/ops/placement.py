"""What the current computation may use: the CPU's lowerings, XLA, the planes layout."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

from cnnkit import backend, private
from cnnkit.optional import tf

_xla_allowed = ContextVar("xla_allowed", default=False)
_plain = ContextVar("plain", default=os.environ.get("CNNKIT_PLAIN_OPS", "0") != "0")
_converting = ContextVar("converting", default=False)
_small_network = ContextVar("small_network", default=False)


@functools.cache
def _has_accelerator() -> bool:
    return any(device.device_type != "CPU" for device in tf.config.get_visible_devices())


def on_cpu() -> bool:
    """Say whether to use the algorithms and settings that we have for TensorFlow on a CPU."""
    return backend.is_tensorflow() and not (_has_accelerator() or _plain.get())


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
    return private.in_xla()


@contextmanager
def _setting(variable: ContextVar[bool], value: bool) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def plain_ops() -> AbstractContextManager[None]:
    """In this block, models use Keras's own ops and none of cnnkit's faster forms for a CPU.

    That suits debugging, and converters to other runtimes. The environment variable
    `CNNKIT_PLAIN_OPS=1` does the same for a whole program.

    >>> model = cnnkit.models.lenet5()
    >>> with cnnkit.plain_ops():
    ...     graph = tf.function(model).get_concrete_function(tf.TensorSpec((1, 32, 32, 1))).graph
    >>> [op.type for op in graph.get_operations()].count("Conv2D")
    3
    """
    return _setting(_plain, True)


@contextmanager
def converting() -> Iterator[None]:
    """Mark a graph as one for ONNX or LiteRT, which have fewer ops than TensorFlow."""
    with plain_ops(), _setting(_converting, True):
        yield


def is_converting() -> bool:
    return _converting.get()


def allowing_xla() -> Any:
    """Mark a graph as one that is never exported. TF Serving has XLA turned off."""
    return _setting(_xla_allowed, True)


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
