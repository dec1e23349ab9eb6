"""Convolution kernels learned from pictures alone, by a sparse autoencoder on whitened patches."""

import keras
import numpy as np

from cnnkit.data import Split
from cnnkit.errors import CnnkitError, require_at_least
from cnnkit.layers import Conv2D, SparseAutoencoder, Whitening
from cnnkit.models.model import Model
from cnnkit.training.trainer import seeded

_BATCH = 500


def random_patches(split: Split, size: int, count: int, seed: int = 0) -> np.ndarray:
    """Return about `count` patches, equally many from each picture, with values from 0 to 1."""
    random, patches = np.random.default_rng(seed), []
    split = split.subset(np.sort(random.permutation(len(split))[:count]))
    each = -(-count // len(split))
    for item in split.pixels():
        pictures = item[None] if item.ndim == 3 else item
        if min(pictures.shape[1:3]) < size:
            raise CnnkitError(f"`size` {size} is larger than a picture of {pictures.shape[1:3]}.")
        windows = np.lib.stride_tricks.sliding_window_view(pictures, (size, size), (1, 2))
        places = random.integers(0, windows.shape[1:3], (len(pictures) * each, 2))
        patches.append(windows[np.arange(len(places)) // each, *places.T].transpose(0, 2, 3, 1))
    return random.permutation(np.concatenate(patches))[:count].astype("float32") / 255


def learn_kernels(
    split: Split,
    filters: int = 400,
    size: int = 8,
    patches: int = 100_000,
    epochs: int = 30,
    seed: int = 0,
) -> Conv2D:
    """Return a frozen sigmoid convolution on raw pixels, with the whitening folded into it.

    >>> train = cnnkit.data.load("digits").train
    >>> cnnkit.training.learn_kernels(train, filters=4, patches=500, epochs=1).kernel.shape
    TensorShape([8, 8, 1, 4])
    """
    for name, value in {"size": size, "patches": patches, "epochs": epochs}.items():
        require_at_least(name, value, 1)
    samples, whitening = random_patches(split, size, patches, seed), Whitening()
    whitening.adapt(samples)
    white = keras.ops.convert_to_numpy(whitening(samples)).reshape(len(samples), -1)
    with seeded(seed):
        coder, inputs = SparseAutoencoder(filters), keras.Input(white.shape[1:])
        model = Model(inputs, coder(inputs))
    rate = keras.optimizers.schedules.CosineDecay(1e-2, epochs * -(-len(white) // _BATCH))
    model.compile(keras.optimizers.Adam(rate), steps_per_execution=25)
    model.fit(white, batch_size=_BATCH, epochs=epochs, shuffle=False, verbose=0)
    kernel, bias = whitening.fold(coder.kernel, coder.bias)
    layer = Conv2D(filters, size, activation="sigmoid", trainable=False)
    layer.build((None, None, None, samples.shape[-1]))
    layer.set_weights([kernel / 255, bias])
    return layer
