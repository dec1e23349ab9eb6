"""Figures of a run. Each function returns a Matplotlib figure."""

from cnnkit.plots.results import confusion_matrix, learning_curves

__all__ = ["confusion_matrix", "learning_curves"]
