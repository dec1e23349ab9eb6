"""Figures of networks and runs. Each function returns a Matplotlib figure."""

from cnnkit.plots.architecture import diagram
from cnnkit.plots.examples import augmented_batch, overlays, worst_mistakes
from cnnkit.plots.insides import deconvnet, feature_maps, filters, occlusion
from cnnkit.plots.results import (
    compared_curves,
    confusion_matrix,
    learning_curves,
    predicted_against_true,
)

__all__ = [
    "augmented_batch",
    "compared_curves",
    "confusion_matrix",
    "deconvnet",
    "diagram",
    "feature_maps",
    "filters",
    "learning_curves",
    "occlusion",
    "overlays",
    "predicted_against_true",
    "worst_mistakes",
]
