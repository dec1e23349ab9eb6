"""How training went, and where the model errs."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cnnkit.plots.drawing import as_text, new_figure, shortened
from cnnkit.training.evaluation import Evaluation, MaskEvaluation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NAMED_CLASSES = 25


def learning_curves(history: Mapping[str, Sequence[float]] | Any) -> "Figure":
    """Plot the loss and the accuracy by epoch, from what `fit` returns or its `history`.

    >>> len(cnnkit.plots.learning_curves({"loss": [2.0, 1.0], "accuracy": [0.4, 0.7]}).axes)
    2
    """
    history = getattr(history, "history", history)
    measures = [name for name in ("loss", "accuracy", "cosine") if name in history]
    figure = new_figure(4.5 * len(measures), 3.2)
    for axes, name in zip(np.ravel(figure.subplots(1, len(measures))), measures, strict=True):
        for key, label in ((name, "training"), (f"val_{name}", "validation")):
            if key in history:
                axes.plot(range(1, len(history[key]) + 1), history[key], marker=".", label=label)
        axes.set(xlabel="epoch", title=name.capitalize())
        axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
    return figure


def confusion_matrix(evaluation: Evaluation | MaskEvaluation) -> "Figure":
    """Plot what each class was taken for. Of many classes, show those with the most errors.

    >>> result = cnnkit.evaluate(cnnkit.models.lenet5(weights="mnist"), "digits")
    >>> cnnkit.plots.confusion_matrix(result).axes[0].get_ylabel()
    'true class'
    """
    counts = evaluation.confusion()
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    mistakes = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MOST_NAMED_CLASSES])
    names = [shortened(evaluation.class_names[place]) for place in shown]
    side = 2.5 + 0.3 * len(shown) + 0.06 * max(map(len, names))
    figure = new_figure(side, side)
    axes = figure.subplots()
    axes.imshow(shares[np.ix_(shown, shown)], cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts[np.ix_(shown, shown)]):
        share = shares[shown[row], shown[column]]
        label = f"{share:.0%}" if isinstance(evaluation, MaskEvaluation) else str(count)
        if label not in ("0", "0%"):
            colour = "white" if share > 0.6 else "black"
            axes.text(column, row, label, ha="center", va="center", color=colour, size=7)
    slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if max(map(len, names)) > 2 else {}
    axes.set_xticks(range(len(shown)), names, **as_text(*names), **slant)
    axes.set_yticks(range(len(shown)), names, **as_text(*names))
    axes.set(xlabel="predicted class", ylabel="true class")
    if len(shown) < len(counts):
        axes.set_title(f"The {len(shown)} most confused of {len(counts)} classes")
    return figure
