"""Figures of networks and runs. Each function returns a Matplotlib figure."""

from cnnkit.plots.architecture import diagram
from cnnkit.plots.examples import augmented_batch, overlays, worst_mistakes
from cnnkit.plots.insides import deconvnet, feature_maps, filters, occlusion
from cnnkit.plots.results import confusion_matrix, learning_curves

__all__ = [
    "augmented_batch",
    "confusion_matrix",
    "deconvnet",
    "diagram",
    "feature_maps",
    "filters",
    "learning_curves",
    "occlusion",
    "overlays",
    "worst_mistakes",
]
