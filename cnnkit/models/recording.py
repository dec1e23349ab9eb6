"""Seeing what some layers give while a model runs, nested and shared layers included."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras


@dataclass(frozen=True)
class Step:
    layer: keras.Layer
    inputs: list[Any]
    output: Any


@contextmanager
def replaced(layer: keras.Layer, name: str, value: Any) -> Iterator[None]:
    own = vars(layer)
    before = {name: own[name]} if name in own else {}
    own[name] = value
    try:
        yield
    finally:
        del own[name]
        own.update(before)


@contextmanager
def recording(layers: Iterable[keras.Layer]) -> Iterator[list[Step]]:
    """Yield a list that gets each call of these layers."""
    found: list[Step] = []

    def record(layer: keras.Layer, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        output = call(*args, **kwargs)
        inputs = keras.tree.flatten(args[:1] or [*kwargs.values()][:1])
        found.append(Step(layer, inputs, keras.tree.flatten(output)[0]))
        return output

    with ExitStack() as stack:
        for layer in dict.fromkeys(layers):
            stack.enter_context(replaced(layer, "call", partial(record, layer, layer.call)))
        yield found
