"""Keras layers. Each works in any Keras model."""

from cnnkit.layers.conv2d import Conv2D
from cnnkit.layers.dense import Dense
from cnnkit.layers.local_response_normalization import LocalResponseNormalization
from cnnkit.layers.max_pooling2d import MaxPooling2D
from cnnkit.layers.padding import Padding
from cnnkit.layers.rbf_output import RBFOutput
from cnnkit.layers.scaling import Scaling
from cnnkit.layers.subsampling import Subsampling

__all__ = [
    "Conv2D",
    "Dense",
    "LocalResponseNormalization",
    "MaxPooling2D",
    "Padding",
    "RBFOutput",
    "Scaling",
    "Subsampling",
]
