"""Keras layers. Each works in any Keras model."""

from cnnkit.layers.auxiliary_head import AuxiliaryHead
from cnnkit.layers.c_cells import CCells
from cnnkit.layers.centre_match import CentreMatch
from cnnkit.layers.competitive_output import CompetitiveOutput
from cnnkit.layers.conv1d import Conv1D
from cnnkit.layers.conv2d import Conv2D
from cnnkit.layers.dense import Dense
from cnnkit.layers.drop_connect import DropConnect
from cnnkit.layers.frame_maps import FrameMaps
from cnnkit.layers.global_temporal_pooling import GlobalTemporalPooling
from cnnkit.layers.layer_normalization import LayerNormalization
from cnnkit.layers.layer_scale import LayerScale
from cnnkit.layers.local_response_normalization import LocalResponseNormalization
from cnnkit.layers.locally_connected2d import LocallyConnected2D
from cnnkit.layers.log_mel_spectrogram import LogMelSpectrogram
from cnnkit.layers.max_pooling2d import MaxPooling2D
from cnnkit.layers.padding import Padding
from cnnkit.layers.pyramid_level import PyramidLevel
from cnnkit.layers.randomized_leaky_relu import RandomizedLeakyReLU
from cnnkit.layers.rbf_output import RBFOutput
from cnnkit.layers.s_cells import SCells
from cnnkit.layers.scaling import Scaling
from cnnkit.layers.sentence_convolution import SentenceConvolution
from cnnkit.layers.sparse_autoencoder import SparseAutoencoder
from cnnkit.layers.subsampling import Subsampling
from cnnkit.layers.whitening import Whitening
from cnnkit.layers.window_pooling import LpPooling2D, MixedPooling2D, StochasticPooling2D

__all__ = [
    "AuxiliaryHead",
    "CCells",
    "CentreMatch",
    "CompetitiveOutput",
    "Conv1D",
    "Conv2D",
    "Dense",
    "DropConnect",
    "FrameMaps",
    "GlobalTemporalPooling",
    "LayerNormalization",
    "LayerScale",
    "LocalResponseNormalization",
    "LocallyConnected2D",
    "LogMelSpectrogram",
    "LpPooling2D",
    "MaxPooling2D",
    "MixedPooling2D",
    "Padding",
    "PyramidLevel",
    "RBFOutput",
    "RandomizedLeakyReLU",
    "SCells",
    "Scaling",
    "SentenceConvolution",
    "SparseAutoencoder",
    "StochasticPooling2D",
    "Subsampling",
    "Whitening",
]
