"""What a network has learned, and what it looks at."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from cnnkit import backend
from cnnkit.errors import CnnkitError, choose
from cnnkit.layers import Conv2D, SCells
from cnnkit.models import inference
from cnnkit.models.bridge import bridged
from cnnkit.models.model import spec_of
from cnnkit.models.observing import answer
from cnnkit.optional import tf
from cnnkit.plots import drawing, tracing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FILTERS = 400
_MOST_LAYERS = 6
_OCCLUSIONS_A_SIDE = 11


def convolutions(model: keras.Layer) -> list[keras.Layer]:
    kinds = keras.layers.Conv2D | SCells
    return [layer for layer in tracing.leaves(model) if isinstance(layer, kinds)]


def _convolution(model: keras.Layer, name: str | None, default: int) -> keras.Layer:
    if not (layers := convolutions(model)):
        raise CnnkitError(f"{model.name!r} has no convolution to show.")
    return choose("convolution", name, {c.name: c for c in layers}) if name else layers[default]


def filters(model: keras.Layer, layer: str | None = None) -> Figure:
    """Plot a convolution's filters, by default the first's. Each has its own contrast.

    With more than three input maps, a row is a filter and a column is a map, up to 16 and 24.

    >>> cnnkit.plots.filters(cnnkit.models.lenet5(weights="mnist"), "C3").axes[0].get_title()
    'C3: 16 filters of 5x5x6'
    """
    chosen = _convolution(model, layer, 0)
    stored = chosen.full_kernel() if isinstance(chosen, Conv2D) else chosen.weights[0]
    kernel = keras.ops.convert_to_numpy(stored).astype("float32")
    tiles = np.array(
        [drawing.about_grey(one) for one in np.moveaxis(kernel, -1, 0)[:_MOST_FILTERS]]
    )
    if kernel.shape[2] in (1, 3):
        picture = drawing.mosaic(tiles, len(tiles) if len(tiles) <= 12 else None)
    else:
        tiles = np.moveaxis(tiles[:16, ..., :24], -1, 1)
        picture = drawing.mosaic(tiles.reshape(-1, *kernel.shape[:2], 1), tiles.shape[1])
    width = min(8.0, 7 * picture.shape[1] / picture.shape[0])
    figure = drawing.new_figure(max(width, 3), 0.4 + width * picture.shape[0] / picture.shape[1])
    title = f"{chosen.name}: {kernel.shape[3]} filters of {'x'.join(map(str, kernel.shape[:3]))}"
    drawing.show(figure.subplots(), picture, title)
    return figure


def feature_maps(model: keras.Model, picture: Any, layer: str | None = None) -> Figure:
    """Plot one layer's maps for a file or an array, or the liveliest maps of several layers.

    >>> test = cnnkit.data.load("digits").test
    >>> len(cnnkit.plots.feature_maps(cnnkit.models.lenet5(), next(test.pixels())[0]).axes)
    5
    """
    inputs = tracing.one_input(model, picture)
    outputs = {step.layer.name: step.output for step in reversed(tracing.steps(model, inputs))}
    spatial = {n: v for n, v in reversed(outputs.items()) if len(v.shape) == 4 and v.shape[1] > 1}
    if layer:
        chosen = {layer: choose("layer of maps", layer, spatial)}
    else:
        names = [name for name in spatial if tracing.layer_called(model, name).trainable_weights]
        places = np.linspace(0, len(names) - 1, min(len(names), _MOST_LAYERS)).round().astype(int)
        chosen = {names[place]: spatial[names[place]] for place in places}
    figure = drawing.new_figure(9, 4.4 if layer else 1.25 * max(len(chosen), 1))
    grid = figure.add_gridspec(max(len(chosen), 1), 2, width_ratios=(1, 5))
    drawing.show(figure.add_subplot(grid[:, 0]), inputs[0], "input")
    for row, (name, values) in enumerate(chosen.items()):
        maps = np.moveaxis(keras.ops.convert_to_numpy(values[0]).astype("float32"), -1, 0)[
            ..., None
        ]
        liveliest = np.sort(np.argsort(-maps.std((1, 2, 3)))[: 128 if layer else 8])
        tiles = drawing.mosaic(maps[liveliest], None if layer else 8, np.nan)
        title = f"{name}: {len(liveliest)} of {len(maps)} maps, {maps.shape[1]}x{maps.shape[2]}"
        drawing.show(figure.add_subplot(grid[row, 1]), tiles, title, cmap="magma")
    return figure


def projections(
    model: keras.Model, inputs: np.ndarray, layer: keras.Layer, count: int
) -> dict[int, np.ndarray]:
    """Take the strongest activation of each of the strongest maps down to the pixels."""
    backend.require_tensorflow("The deconvnet")
    inputs = tf.constant(inputs)
    with tracing.deconvolving(model), tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        maps = next(step.output for step in tracing.steps(model, inputs) if step.layer is layer)
    values, found = np.asarray(maps[0], "float32"), {}
    for number in np.argsort(-values.max((0, 1)))[:count].tolist():
        row, column = np.unravel_index(values[..., number].argmax(), values.shape[:2])
        alone = np.zeros(maps.shape, "float32")
        alone[0, row, column, number] = values[row, column, number]
        found[number] = tape.gradient(maps, inputs, tf.cast(alone, maps.dtype))[0].numpy()
    return found


def deconvnet(model: keras.Model, picture: Any, layer: str | None = None, count: int = 8) -> Figure:
    """Plot what excites a convolution's strongest maps (Zeiler and Fergus 2014).

    The default is the last convolution.

    >>> digit = next(cnnkit.data.load("digits").test.pixels())[0]
    >>> len(cnnkit.plots.deconvnet(cnnkit.models.lenet5(weights="mnist"), digit, "C3", 3).axes)
    6
    """
    inputs, chosen = tracing.one_input(model, picture), _convolution(model, layer, -1)
    found = projections(model, inputs, chosen, count)
    pictures, patches = [], []
    for values in found.values():
        # Only the part of the picture that the unit sees, with its outliers clipped.
        rows, columns = (np.flatnonzero(values.any((axis, 2))) for axis in (1, 0))
        seen = (
            np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            if rows.size
            else np.s_[:, :]
        )
        limit = np.percentile(abs(values[seen]), 99.5)
        pictures.append(drawing.about_grey(values[seen].clip(-limit, limit)))
        patches.append(inputs[0][seen])
    titles = [f"map {number}" for number in found]
    figure = drawing.gallery([*pictures, *patches], titles + [""] * len(titles), len(titles))
    figure.suptitle(
        f"{chosen.name}: each projection, above the pixels that it comes from",
        size=9,
        parse_math=False,
    )
    return figure


def occluded(model: keras.Model, inputs: np.ndarray, label: int) -> np.ndarray:
    """Return the class's mean probability while each pixel is under a plain square."""
    pixels = inputs[0]
    sides = [max(size // 4, 1) for size in pixels.shape[:2]]
    starts = [
        np.unique(np.linspace(0, size - side, _OCCLUSIONS_A_SIDE).round().astype(int))
        for size, side in zip(pixels.shape, sides, strict=False)
    ]
    covers = np.zeros((len(starts[0]), len(starts[1]), *pixels.shape[:2], 1), bool)
    for row, column in np.ndindex(covers.shape[:2]):
        covers[row, column, starts[0][row] :, starts[1][column] :][: sides[0], : sides[1]] = True
    score = inference.for_inference(bridged(model, lambda batch: answer(model, batch)[:, label]))
    plain = np.median(pixels, (0, 1))
    scores = np.array([score(np.where(row, plain, pixels)) for row in covers])
    return np.einsum("ab,abyx->yx", scores, covers[..., 0]) / covers[..., 0].sum((0, 1))


def occlusion(model: keras.Model, picture: Any, label: str | None = None) -> Figure:
    """Plot which parts a class depends on, by covering each in turn. The default is the answer.

    >>> digit = next(cnnkit.data.load("digits").test.pixels())[0]
    >>> figure = cnnkit.plots.occlusion(cnnkit.models.lenet5(weights="mnist"), digit, "3")
    >>> figure.axes[1].get_title()
    'probability of 3, when covered'
    """
    inputs, names = tracing.one_input(model, picture), spec_of(model).classes.names
    probabilities = keras.ops.convert_to_numpy(
        answer(model, keras.ops.convert_to_tensor(inputs))[0]
    )
    if probabilities.ndim != 1:
        raise CnnkitError("An occlusion map needs a model with one class for a picture.")
    numbers = {name: number for number, name in enumerate(names)}
    place = int(probabilities.argmax()) if label is None else choose("class", str(label), numbers)
    figure, name = drawing.new_figure(6.6, 3), drawing.shortened(names[place])
    left, right = figure.subplots(1, 2)
    drawing.show(left, inputs[0], f"{name}: {probabilities[place]:.0%}")
    title = f"probability of {name}, when covered"
    covered = occluded(model, inputs, place)
    figure.colorbar(drawing.show(right, covered, title, cmap="viridis", vmin=0, vmax=covered.max()))
    return figure
