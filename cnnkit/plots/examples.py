"""Figures of the examples themselves: as the network gets them, and with its answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cnnkit.augment.base import UNLABELLED
from cnnkit.data import Split
from cnnkit.errors import CnnkitError
from cnnkit.models.model import Model, spec_of
from cnnkit.plots import drawing
from cnnkit.tasks import Mask
from cnnkit.tasks.base import joined
from cnnkit.training import evaluation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_IN_LEGEND = 40


def augmented_batch(batches: Any, class_names: Sequence[str] = (), count: int = 16) -> Figure:
    """Plot the first pictures that a pipeline gives. Its next epoch is not changed by this.

    >>> data, model = cnnkit.data.load("digits"), cnnkit.models.lenet5()
    >>> batches = cnnkit.data.pipeline(data.train, model, 8, [cnnkit.augment.RandomElastic()])
    >>> len(cnnkit.plots.augmented_batch(batches, data.class_names).axes)
    8
    """
    epoch = batches.epoch.numpy() if hasattr(batches, "epoch") else None
    pictures, targets = (part.numpy()[:count] for part in next(iter(batches))[:2])
    if epoch is not None:
        batches.epoch.assign(epoch)
    if pictures.ndim != 4:
        raise CnnkitError(f"`batches` must give pictures; got shape {pictures.shape}.")
    if pictures.shape[-1] == 6:
        pictures = np.concatenate(np.split(pictures, 2, -1), 2)
    named = len(class_names) and targets.ndim == 1 and targets.dtype.kind == "i"
    return drawing.gallery(
        list(pictures), [drawing.shortened(class_names[t], 16) for t in targets] if named else ()
    )


def worst_mistakes(model: Model, split: Split, count: int = 16) -> Figure:
    """Plot the pictures on which a model is furthest from the truth.

    >>> test = cnnkit.data.load("digits").test
    >>> len(cnnkit.plots.worst_mistakes(cnnkit.models.lenet5(), test).axes)
    16
    """
    image, result = spec_of(model).image, evaluation.measure(model, [split])
    if isinstance(spec_of(model).output, Mask):
        raise CnnkitError(
            "This needs a model with one answer for a picture. For masks, see `overlays`."
        )
    mistakes = result.worst(count)
    pictures = [next(split.subset(np.array([m.place])).prepared(image))[0] for m in mistakes]
    titles = [
        f"{drawing.shortened(m.truth, 18)}\nas {drawing.shortened(m.answer, 18)}" for m in mistakes
    ]
    figure = drawing.gallery(pictures, titles)
    if not pictures:
        figure.suptitle("No mistakes")
    return figure


def overlays(model: Model, split: Split, count: int = 4) -> Figure:
    """Plot evenly spaced scenes, each with its true mask and the model's in colour.

    >>> Path("scenes/images").mkdir(parents=True), Path("scenes/masks").mkdir()
    (None, None)
    >>> for folder in ("images", "masks"):
    ...     PIL.Image.fromarray(np.tri(16, dtype="uint8")).save(f"scenes/{folder}/a.png")
    >>> model = cnnkit.models.scenenet(2, (16, 16, 3))
    >>> len(cnnkit.plots.overlays(model, cnnkit.data.load("scenes").train).axes)
    3
    """
    from matplotlib import colormaps, patches

    if not isinstance(output := spec_of(model).output, Mask):
        raise CnnkitError("Overlays need a model that gives masks.")
    some = split.subset(np.unique(np.linspace(0, len(split) - 1, count).astype(int)))
    masks, probabilities = joined(evaluation.answered(model, some))
    image = spec_of(model).image
    pictures = image.to_input(np.concatenate([*some.prepared(image)])).numpy()
    distinct = colormaps["tab20"](np.r_[0:20:2, 1:20:2])
    many = colormaps["hsv"](np.arange(256) * 0.382 % 1)
    colours = (np.resize(distinct, (256, 4)) if len(output.names) <= 20 else many)[:, :3]
    colours[UNLABELLED] = 0
    figure = drawing.new_figure(10, 0.4 + 2.8 * len(some) * pictures.shape[1] / pictures.shape[2])
    grid = figure.subplots(len(some), 3, squeeze=False)
    for row, (picture, *both) in enumerate(
        zip(pictures, masks, probabilities.argmax(-1), strict=True)
    ):
        panels = [picture, *(0.35 * picture + 0.65 * 255 * colours[mask] for mask in both)]
        for axes, panel, title in zip(
            grid[row], panels, ("picture", "truth", "answer"), strict=True
        ):
            drawing.show(axes, panel, "" if row else title)
    shown = np.setdiff1d(np.union1d(masks, probabilities.argmax(-1)), UNLABELLED)[:_MOST_IN_LEGEND]
    names = [drawing.shortened(output.names[number], 16) for number in shown]
    swatches = [patches.Patch(color=colours[number]) for number in shown]
    legend = figure.legend(swatches, ["-"] * len(names), loc="outside right upper", frameon=False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, size=8, **drawing.as_text(name))
    return figure
