"""Small ResNets and a ConvNeXt in PyTorch's layout: random tensors, and a NumPy forward pass."""

import math
import zlib
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save_file

from cnnkit.models import convnext, resnet, trained_weights

WIDTHS, DEPTHS = (8, 16, 24, 32), (2, 1, 1, 1)


class Tensors(dict):
    """Makes each tensor when the forward pass first asks for it."""

    def of(self, key, *shape):
        if key not in self:
            values = np.random.default_rng(zlib.crc32(key.encode())).normal(size=shape)
            values /= math.prod(shape[1:]) ** 0.5 if shape[1:] else 5
            is_factor = len(shape) == 1 and key.endswith(("weight", "var", "gamma"))
            self[key] = (values + is_factor).astype("float32")
        return self[key]


def windows(x, size, stride, pad, value=0):
    x = np.pad(x, [(0, 0), (pad, pad), (pad, pad)], constant_values=value)
    return sliding_window_view(x, (size, size), (1, 2))[:, ::stride, ::stride]


def conv(t, key, x, maps, size, stride=1, pad=0):
    kernel = t.of(f"{key}.weight", maps, len(x), size, size)
    return np.einsum("cyxij,ocij->oyx", windows(x, size, stride, pad), kernel)


def each_map(t, key, x):
    return t.of(key, len(x))[:, None, None]


def biased(t, key, x):
    return x + each_map(t, f"{key}.bias", x)


def linear(t, key, x, units):
    return biased(t, key, np.einsum("oc,cyx->oyx", t.of(f"{key}.weight", units, len(x)), x))


def batch_norm(t, key, x):
    mean, variance = (each_map(t, f"{key}.running_{name}", x) for name in ("mean", "var"))
    return biased(t, key, (x - mean) / np.sqrt(variance + 1e-5) * each_map(t, f"{key}.weight", x))


def layer_norm(t, key, x):
    return biased(
        t, key, (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-6) * each_map(t, f"{key}.weight", x)
    )


def resnet_scores(t, x, bottleneck):
    x = batch_norm(t, "bn1", conv(t, "conv1", x, 64, 7, 2, 3)).clip(0)
    x = windows(x, 3, 2, 1, -np.inf).max((3, 4))
    for stage, width in enumerate(WIDTHS, 1):
        for block in range(DEPTHS[stage - 1]):
            key, stride, y = f"layer{stage}.{block}", 2 if stage > 1 and not block else 1, x
            wide = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            steps = wide if bottleneck else [(width, 3, stride), (width, 3, 1)]
            for i, (maps, size, step) in enumerate(steps, 1):
                y = conv(t, f"{key}.conv{i}", y.clip(0), maps, size, step, size // 2)
                y = batch_norm(t, f"{key}.bn{i}", y)
            if y.shape != x.shape:
                x = conv(t, f"{key}.downsample.0", x, len(y), 1, stride)
                x = batch_norm(t, f"{key}.downsample.1", x)
            x = (x + y).clip(0)
    return linear(t, "fc", x.mean((1, 2), keepdims=True), 1000).ravel()


def convnext_scores(t, x):
    x = layer_norm(t, "stem.1", biased(t, "stem.0", conv(t, "stem.0", x, WIDTHS[0], 4, 4)))
    for stage, width in enumerate(WIDTHS):
        if stage:
            key = f"stages.{stage}.downsample"
            x = biased(
                t, f"{key}.1", conv(t, f"{key}.1", layer_norm(t, f"{key}.0", x), width, 2, 2)
            )
        for block in range(DEPTHS[stage]):
            key = f"stages.{stage}.blocks.{block}"
            kernel = t.of(f"{key}.conv_dw.weight", width, 1, 7, 7)[:, 0]
            y = biased(
                t, f"{key}.conv_dw", np.einsum("cyxij,cij->cyx", windows(x, 7, 1, 3), kernel)
            )
            y = linear(t, f"{key}.mlp.fc1", layer_norm(t, f"{key}.norm", y), 4 * width)
            y = y * (1 + np.vectorize(math.erf)(y / 2**0.5)) / 2
            x = x + each_map(t, f"{key}.gamma", x) * linear(t, f"{key}.mlp.fc2", y, width)
    return linear(
        t, "head.fc", layer_norm(t, "head.norm", x.mean((1, 2), keepdims=True)), 1000
    ).ravel()


def scores(name, picture, tensors=None):
    x = ((picture / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    t = Tensors() if tensors is None else tensors
    return convnext_scores(t, x) if "convnext" in name else resnet_scores(t, x, "50" in name)


def install(monkeypatch, folder):
    for module in (convnext, resnet):
        monkeypatch.setattr(module, "WIDTHS", WIDTHS)
    monkeypatch.setattr(convnext, "DEPTHS", DEPTHS)
    variants = {name: (kind, DEPTHS, 0) for name, (kind, *_) in resnet.VARIANTS.items()}
    monkeypatch.setattr(resnet, "VARIANTS", variants)
    monkeypatch.setattr(trained_weights, "download", lambda name: stored(folder, name))


@cache
def stored(folder, name):
    scores(name, np.zeros((32, 32, 3)), tensors := Tensors())
    save_file(tensors, path := folder / f"{name.split('/')[1]}.safetensors")
    return path
