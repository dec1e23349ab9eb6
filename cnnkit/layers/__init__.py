"""Keras layers. Each works in any Keras model."""

from cnnkit.layers.auxiliary_head import AuxiliaryHead
from cnnkit.layers.conv1d import Conv1D
from cnnkit.layers.conv2d import Conv2D
from cnnkit.layers.dense import Dense
from cnnkit.layers.drop_connect import DropConnect
from cnnkit.layers.local_response_normalization import LocalResponseNormalization
from cnnkit.layers.locally_connected2d import LocallyConnected2D
from cnnkit.layers.max_pooling2d import MaxPooling2D
from cnnkit.layers.padding import Padding
from cnnkit.layers.randomized_leaky_relu import RandomizedLeakyReLU
from cnnkit.layers.rbf_output import RBFOutput
from cnnkit.layers.scaling import Scaling
from cnnkit.layers.sparse_autoencoder import SparseAutoencoder
from cnnkit.layers.subsampling import Subsampling
from cnnkit.layers.whitening import Whitening
from cnnkit.layers.window_pooling import LpPooling2D, MixedPooling2D, StochasticPooling2D

__all__ = [
    "AuxiliaryHead",
    "Conv1D",
    "Conv2D",
    "Dense",
    "DropConnect",
    "LocalResponseNormalization",
    "LocallyConnected2D",
    "LpPooling2D",
    "MaxPooling2D",
    "MixedPooling2D",
    "Padding",
    "RBFOutput",
    "RandomizedLeakyReLU",
    "Scaling",
    "SparseAutoencoder",
    "StochasticPooling2D",
    "Subsampling",
    "Whitening",
]
