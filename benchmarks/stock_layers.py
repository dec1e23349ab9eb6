"""Any of our networks again, with each layer swapped for what a Keras user would write."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

import cnnkit

ours = cnnkit.layers


class NoStockVersion(Exception):
    """Keras has nothing like one of the layers."""


def _stock(kind: type[keras.Layer], layer: keras.Layer, *dropped: str) -> keras.Layer:
    return kind.from_config({k: v for k, v in layer.get_config().items() if k not in dropped})


def _sentences(layer: Any) -> keras.Layer:
    ids = keras.Input((None,), dtype="int32")
    x = layers.ZeroPadding1D(4)(layers.Embedding(layer.words, layer.dimensions)(ids))
    maps = [layers.Conv1D(layer.filters, width, activation="relu")(x) for width in layer.widths]
    return keras.Model(ids, ops.concatenate([ops.max(values, 1) for values in maps], -1))


def _spectrogram(layer: Any) -> keras.Layer:
    mel = layers.MelSpectrogram(
        layer._length,
        layer.hop,
        layer.window,
        sampling_rate=layer.sample_rate,
        num_mel_bins=layer.bins,
    )
    return keras.Sequential([mel, layers.Permute((2, 1))])


def _swapped(layer: Any) -> keras.Layer:
    """A table of connections becomes a full kernel, and a bias for each unit one for each map."""
    if isinstance(layer, ours.Conv2D):
        return _stock(layers.Conv2D, layer, "connections", "bias_per_unit", "kernel_initializer")
    if isinstance(layer, ours.Subsampling):
        scaling = layers.DepthwiseConv2D(
            1, depth_multiplier=layer.depth_multiplier, activation=layer.activation
        )
        return keras.Sequential([layers.AveragePooling2D(2), scaling])
    makers = {
        ours.Conv1D: lambda: _stock(layers.Conv1D, layer),
        ours.Dense: lambda: _stock(layers.Dense, layer, "kernel_initializer"),
        ours.MaxPooling2D: lambda: _stock(layers.MaxPooling2D, layer),
        ours.Scaling: lambda: layers.Rescaling(1 / np.mean(layer.spread).item(), -1.0),
        ours.Padding: lambda: layers.ZeroPadding2D(layer.width),
        ours.LocalResponseNormalization: lambda: layers.Lambda(
            lambda x: tf.nn.lrn(x, 2, 2, 1e-4, 0.75)
        ),
        ours.AuxiliaryHead: layers.Identity,
        ours.SentenceConvolution: lambda: _sentences(layer),
        ours.LogMelSpectrogram: lambda: _spectrogram(layer),
    }
    if isinstance(layer, ours.SCells | ours.LocallyConnected2D | ours.CentreMatch):
        raise NoStockVersion
    # What is left is Keras's own, or a few of its ops.
    return makers.get(type(layer), lambda: type(layer).from_config(layer.get_config()))()


def stock_version(model: keras.Model) -> keras.Model | None:
    try:
        return keras.models.clone_model(
            keras.Model(model.input, model.output), clone_function=_swapped
        )
    except NoStockVersion:
        return None
