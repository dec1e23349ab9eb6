"""How training went, and where the model errs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cnnkit.plots.drawing import as_text, new_figure, shortened
from cnnkit.tasks.classes import Evaluation
from cnnkit.tasks.figures import heading
from cnnkit.tasks.mask import MaskEvaluation
from cnnkit.tasks.number import NumberEvaluation
from cnnkit.training.runs import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NAMED_CLASSES = 25


def _curves(lines: Mapping[str, Mapping[str, Sequence[float]]]) -> Figure:
    """Plot a panel for each figure, with a line for each name that has it."""
    names = dict.fromkeys(["loss", *(name for figures in lines.values() for name in figures)])
    names.pop("learning_rate", None)
    figure = new_figure(4.5 * len(names), 3.2)
    for axes, name in zip(np.ravel(figure.subplots(1, len(names))), names, strict=True):
        drawn = {label: figures[name] for label, figures in lines.items() if name in figures}
        handles = [axes.plot(range(1, len(v) + 1), v, marker=".")[0] for v in drawn.values()]
        axes.set(xlabel="epoch", title=heading(name))
        axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        axes.grid(alpha=0.3)
        legend = axes.legend(handles, ["-"] * len(handles), frameon=False)
        for text, label in zip(legend.get_texts(), drawn, strict=True):
            text.set(text=label, **as_text(label))
    return figure


def _by_split(history: Mapping[str, Sequence[float]]) -> dict[str, dict[str, Sequence[float]]]:
    held = {k.removeprefix("val_"): v for k, v in history.items() if k.startswith("val_")}
    own = {k: v for k, v in history.items() if not k.startswith("val_")}
    return {"training": own, "validation": held}


def learning_curves(history: Mapping[str, Sequence[float]] | Any) -> Figure:
    """Plot the loss and each metric by epoch, from what `fit` returns or its `history`.

    >>> len(cnnkit.plots.learning_curves({"loss": [2.0, 1.0], "accuracy": [0.4, 0.7]}).axes)
    2
    """
    return _curves(_by_split(getattr(history, "history", history)))


def compared_curves(runs: Iterable[str | os.PathLike[str]] | Mapping[str, Any]) -> Figure:
    """Plot the validation curves of several run folders, or of histories by their names.

    A run that had no validation split shows its training curves.

    >>> histories = {"relu": {"val_loss": [2.0, 1.0]}, "tanh": {"val_loss": [2.0, 1.5]}}
    >>> len(cnnkit.plots.compared_curves(histories).axes[0].lines)
    2
    """
    if not isinstance(runs, Mapping):
        runs = {str(folder): Run.opened(folder).curves() for folder in runs}
    lines = {}
    for name, history in runs.items():
        both = _by_split(getattr(history, "history", history))
        split = "validation" if both["validation"] else "training"
        lines[f"{name} ({split})"] = both[split]
    return _curves(lines)


def predicted_against_true(evaluation: NumberEvaluation) -> Figure:
    """Plot a model's number for each example against the true one.

    >>> data = cnnkit.data.load((np.zeros((3, 4, 4)) + [[[1]], [[2]], [[3]]], [0.5, 1.5, 4.0]), 0)
    >>> result = cnnkit.evaluate(cnnkit.models.lenet1(data.task), data.train)
    >>> cnnkit.plots.predicted_against_true(result).axes[0].get_xlabel()
    'true'
    """
    figure = new_figure(4.5, 4.5)
    axes = figure.subplots()
    axes.scatter(evaluation.truth, evaluation.predicted, 12, alpha=0.6, rasterized=True)
    axes.axline((evaluation.truth.mean(),) * 2, slope=1, color="grey", linewidth=1)
    axes.set(xlabel="true", ylabel="predicted")
    return figure


def confusion_matrix(evaluation: Evaluation | MaskEvaluation) -> Figure:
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
