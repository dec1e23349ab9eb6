"""An optimizer's update of a large weight as one pass over memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cnnkit.ops import placement
from cnnkit.optional import tf

_LARGE = 1 << 18


def is_stock(part: Any) -> bool:
    """Say whether a loss, metric or optimizer is Keras's or ours, and so known to suit XLA."""
    module = getattr(part, "__module__", None) or type(part).__module__
    return module.partition(".")[0] in ("keras", "cnnkit", "builtins")


@contextmanager
def fused(optimizer: Any) -> Iterator[None]:
    """In this block, have XLA compile `update_step`, which is otherwise up to a dozen passes."""
    if tf.executing_eagerly() or placement.in_xla() or not is_stock(optimizer):
        yield
        return
    update = optimizer.update_step

    def compiled_update(gradient: Any, variable: Any, rate: Any) -> None:
        if isinstance(gradient, tf.Tensor) and variable.shape.num_elements() >= _LARGE:
            step = placement.compiled(lambda g, r: update(g, variable, r))
            step(gradient, tf.convert_to_tensor(rate))
        else:
            update(gradient, variable, rate)

    vars(optimizer)["update_step"] = compiled_update
    try:
        yield
    finally:
        del vars(optimizer)["update_step"]
