"""A diagram of a model's layers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from cnnkit.layers import PyramidLevel
from cnnkit.models.recording import Step
from cnnkit.plots import drawing, tracing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS = 60
_UNSHOWN = (keras.layers.Dropout, keras.layers.Flatten, keras.layers.Rescaling)


@dataclass(frozen=True)
class Row:
    """`field` is the height, or the length, of the input that one unit sees; None is all of it."""

    name: str
    kind: str
    shape: tuple[int, ...]
    weights: int
    field: int | None


def _first(value: Any) -> int:
    return int(np.ravel(value)[0])


def _window(step: Step) -> tuple[int, float]:
    """Return a layer's window and stride along the first axis."""
    layer = step.layer
    if isinstance(layer, PyramidLevel):
        return 2**layer.level * (2 * (layer.window or 1) - 1), 2**layer.level
    sizes = [getattr(layer, name, None) for name in ("kernel_size", "pool_size", "window")]
    if not (size := next(filter(None, sizes), None)):
        resizes = isinstance(layer, keras.layers.Resizing | keras.layers.UpSampling2D)
        return 1, step.inputs[0].shape[1] / step.output.shape[1] if resizes else 1
    stride = getattr(layer, "strides", None) or getattr(layer, "hop", None) or sizes[1] or 1
    return (_first(size) - 1) * _first(getattr(layer, "dilation_rate", 1)) + 1, _first(stride)


def rows(model: keras.Model) -> list[Row]:
    """Describe the layers. In a large model, branches are one row, named where they join."""
    shape = [side or 12 for side in model.input_shape[1:]]
    steps = tracing.steps(model, np.ones((1, *shape), model.inputs[0].dtype))
    last_use = {id(x): place for place, step in enumerate(steps) for x in step.inputs}
    seen: dict[int, tuple[float, float]] = {}
    found = [Row("input", "", model.input_shape[1:], 0, 1)]
    counted, weights, open_until = set(), 0, 0
    for place, step in enumerate(steps):
        field, jump = max(seen.get(id(x), (1, 1)) for x in step.inputs)
        size, stride = _window(step)
        spatial = len(step.output.shape) > 2
        field = field + (size - 1) * jump if spatial else math.inf
        seen[id(step.output)] = field, jump * stride
        if id(step.layer) not in counted:
            weights += sum(math.prod(weight.shape) for weight in step.layer.trainable_weights)
        counted.add(id(step.layer))
        in_a_branch, open_until = (
            open_until > place,
            max(open_until, last_use.get(id(step.output), 0)),
        )
        if not (isinstance(step.layer, _UNSHOWN) or (in_a_branch and len(steps) > _MOST_ROWS // 2)):
            kind, sides = type(step.layer).__name__, tuple(step.output.shape[1:])
            found.append(
                Row(
                    step.layer.name,
                    kind,
                    sides,
                    weights,
                    None if field == math.inf else round(field),
                )
            )
            weights = 0
    return found


def diagram(model: keras.Model) -> Figure:
    """Draw each layer with its output size, its weights and its receptive field.

    A bar's width goes with the logarithm of the number of values.

    >>> (axes,) = cnnkit.plots.diagram(cnnkit.models.lenet5()).axes
    >>> "10x10x16" in [text.get_text() for text in axes.texts]
    True
    """
    table = rows(model)
    figure = drawing.new_figure(8.5, 0.5 + 0.27 * len(table))
    axes = figure.subplots()
    axes.set(xlim=(0, 10), ylim=(len(table) - 0.4, -1.5))
    axes.set_axis_off()
    sizes = [math.log1p(math.prod(side or 12 for side in row.shape)) for row in table]
    columns = {"layer": (0, "left"), " ": (1.9, "left"), "output": (5.9, "center")}
    columns |= {"weights": (8.6, "right"), "sees": (10, "right")}
    lines = [list(columns)]
    for place, (row, size) in enumerate(zip(table, sizes, strict=True)):
        width = 3 * size / max(sizes)
        axes.barh(place, width, 0.8, 5.9 - width / 2, color="#9ecae1" if row.weights else "#e3e7ec")
        output = "x".join(str(side or "any") for side in row.shape)
        weights, field = (
            f"{row.weights:,}" if row.weights else "",
            f"{row.field} wide" if row.field else "all",
        )
        lines.append(
            [
                drawing.shortened(row.name, 20),
                drawing.shortened(row.kind, 28),
                output,
                weights,
                field,
            ]
        )
    for place, cells in enumerate(lines, -1):
        for cell, (x, side) in zip(cells, columns.values(), strict=True):
            style = {"size": 8.5, "weight": "bold" if place < 0 else None, **drawing.as_text(cell)}
            axes.text(x, place, cell, ha=side, va="center", **style)
    return figure
