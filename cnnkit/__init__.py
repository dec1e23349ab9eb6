"""The classic convolutional networks as their papers have them, on Keras 3 and TensorFlow."""

# This comes first, since it must run before TensorFlow is imported.
from cnnkit import runtime  # noqa: F401

# isort: split
# The rest is eager too, so that `keras.saving.load_model` finds our layers.
from importlib import metadata

from cnnkit import (
    activations,
    augment,
    data,
    initializers,
    layers,
    losses,
    models,
    plots,
    serving,
    tasks,
    training,
)
from cnnkit.errors import CnnkitError
from cnnkit.models.describe import describe
from cnnkit.models.model import Model
from cnnkit.models.variation import vary
from cnnkit.ops.placement import plain_ops
from cnnkit.recipe import Recipe, Stage
from cnnkit.serving.exporter import export
from cnnkit.training.adaptation import adapt
from cnnkit.workflows.audit import audit
from cnnkit.workflows.compare import compare
from cnnkit.workflows.evaluate import evaluate
from cnnkit.workflows.features import features
from cnnkit.workflows.predict import predict
from cnnkit.workflows.similar import similar
from cnnkit.workflows.track import track
from cnnkit.workflows.train import train

__version__ = metadata.version("cnnkit")

__all__ = [
    "CnnkitError",
    "Model",
    "Recipe",
    "Stage",
    "activations",
    "adapt",
    "audit",
    "augment",
    "compare",
    "data",
    "describe",
    "evaluate",
    "export",
    "features",
    "initializers",
    "layers",
    "losses",
    "models",
    "plain_ops",
    "plots",
    "predict",
    "serving",
    "similar",
    "tasks",
    "track",
    "train",
    "training",
    "vary",
]
