"""The period's building blocks, against hand calculations and plain loops."""

import keras
import numpy as np
import pytest
from keras.ops import convert_to_numpy as to_numpy

from cnnkit import CnnkitError, layers
from tests.helpers import assert_close, convolve, noise

WINDOW = np.arange(1, 5, dtype="float32").reshape(1, 2, 2, 1)


def shares(values):
    found, counts = np.unique(to_numpy(values).round(4), return_counts=True)
    return found.tolist(), counts / counts.sum()


@pytest.mark.parametrize(("p", "expected"), [(1, 10), (2, 30**0.5), (3, 100 ** (1 / 3)), (200, 4)])
def test_lp_pooling(p, expected):
    assert_close(layers.LpPooling2D(p=p)(-100 * WINDOW), np.full((1, 1, 1, 1), 100 * expected))


def test_overlapping_windows_are_the_right_ones():
    x = abs(noise(2, 8, 7, 3))
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))[:, ::2, ::2]
    assert_close(layers.LpPooling2D(3, 2)(x), np.sqrt((windows**2).sum((4, 5))))
    assert_close(
        layers.StochasticPooling2D(3, 2)(x), (windows**2).sum((4, 5)) / windows.sum((4, 5))
    )


@pytest.mark.parametrize("kind", [layers.LpPooling2D, layers.StochasticPooling2D])
def test_a_silent_window_gives_zero_and_trains(kind):
    model = keras.Sequential([keras.Input((2, 2, 1)), layers.Conv2D(1, 1), kind()])
    model.compile("sgd", "mse")
    assert not to_numpy(model(0 * WINDOW)).any()
    model.train_on_batch(0 * WINDOW, np.ones((1, 1, 1, 1)))
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_stochastic_pooling_picks_in_proportion():
    values, seen = shares(layers.StochasticPooling2D(seed=0)(WINDOW.repeat(8000, 0), training=True))
    assert values == [1, 2, 3, 4]
    np.testing.assert_allclose(seen, [0.1, 0.2, 0.3, 0.4], atol=0.02)


def test_mixed_pooling_is_the_maximum_or_the_mean():
    layer = layers.MixedPooling2D(max_share=0.25, seed=0)
    values, seen = shares(layer(WINDOW.repeat(8000, 0), training=True))
    assert values == [2.5, 4]
    np.testing.assert_allclose(seen, [0.75, 0.25], atol=0.02)
    assert to_numpy(layer(WINDOW)).item() == 2.875


def test_randomized_leaky_relu():
    y = to_numpy(layers.RandomizedLeakyReLU(seed=0)(np.tile([-1.0, 1.0], (4000, 1)), training=True))
    assert (y[:, 1] == 1).all()
    found = [y[:, 0].min(), y[:, 0].mean(), y[:, 0].max()]
    np.testing.assert_allclose(found, [-1 / 3, -11 / 48, -1 / 8], atol=3e-3)


def test_dropconnect_masks_each_weight_and_the_bias_for_each_example():
    layer = layers.DropConnect(1, seed=0)
    layer.build((None, 2))
    layer.set_weights([np.array([[1.0], [2.0]]), np.array([4.0])])
    values, seen = shares(layer(np.ones((8000, 2)), training=True))
    assert values == list(range(8))
    np.testing.assert_allclose(seen, 1 / 8, atol=0.02)


def test_dropconnect_averages_the_activation_over_a_normal():
    layer = layers.DropConnect(1, "relu", quantiles=500, kernel_initializer="ones")
    # The sum has mean 0 and variance (9 + 9) / 4, so the ReLU's mean is sqrt(4.5 / 2 pi).
    assert_close(layer(np.array([[3.0, -3.0]])), np.array([[np.sqrt(4.5 / (2 * np.pi))]]), 2e-3)


@pytest.mark.parametrize(("region", "strides"), [(1, 1), (2, 1), (2, 2), (9, 1)])
def test_locally_connected_equals_a_loop(region, strides):
    layer, x = layers.LocallyConnected2D(3, 2, strides, region), noise(2, 6, 5, 2)
    layer.build(x.shape)
    kernel, bias = (noise(*weight.shape, seed=1) for weight in layer.weights)
    layer.set_weights([kernel, bias])
    expected = np.zeros((2, 4 // strides + 1, 3 // strides + 1, 3))
    for row, column in np.ndindex(expected.shape[1:3]):
        tile, patch = (row // region, column // region), x[:, row * strides :, column * strides :]
        expected[:, row, column] = np.tensordot(patch[:, :2, :2], kernel[tile], 3) + bias[tile]
    assert_close(layer(x), expected)


@pytest.mark.parametrize(("padding", "mode"), [("wide", "full"), ("narrow", "valid")])
def test_wide_and_narrow_convolution(padding, mode):
    line, x = layers.Conv1D(1, 3, padding=padding), noise(1, 7, 1)
    assert_close(line(x)[0, :, 0], np.correlate(x.ravel(), line.get_weights()[0].ravel(), mode))
    plane, x = layers.Conv2D(2, 3, padding=padding), noise(1, 4, 5, 2)
    assert_close(plane(x), convolve(x, plane.get_weights()[0], pad=2 * (padding == "wide")))


@pytest.mark.parametrize("method", ["pca", "zca"])
def test_whitened_variances_are_s_over_s_plus_epsilon(method):
    x, layer = noise(400, 4) @ noise(4, 4, seed=1) + 3, layers.Whitening(method, epsilon=0.5)
    layer.adapt(np.split(x, 4))
    s, white = np.linalg.eigvalsh(np.cov(x.T, bias=True)), to_numpy(layer(x))
    assert_close(np.linalg.eigvalsh(np.cov(white.T, bias=True)), s / (s + 0.5))
    assert abs(white.mean(0)).max() < 1e-4
    assert np.allclose(layer.matrix.numpy(), layer.matrix.numpy().T, atol=1e-5) == (method == "zca")


@pytest.mark.parametrize(
    "settings", [{}, {"remove_mean": True}, {"method": "pca", "components": 5}]
)
def test_the_folded_convolution_equals_whitening_each_patch_first(settings):
    layer, x = layers.Whitening(**settings), noise(2, 6, 7, 3) + 2
    layer.adapt(noise(200, 3, 3, 3, seed=1).cumsum(1) + 1)
    mean, matrix = layer.get_weights()
    kernel, bias = noise(matrix.shape[1], 4, seed=2), noise(4, seed=3)
    expected = np.zeros((2, 4, 5, 4))
    for i, row, column in np.ndindex(2, 4, 5):
        patch = x[i, row : row + 3, column : column + 3].ravel()
        patch = patch - patch.mean() * layer.remove_mean
        expected[i, row, column] = (patch - mean) @ matrix @ kernel + bias
    convolution = layers.Conv2D(4, 3)
    convolution.build(x.shape)
    convolution.set_weights(layer.fold(kernel, bias))
    assert_close(convolution(x), expected)


def test_whitening_refuses_a_whole_photo():
    with pytest.raises(CnnkitError, match="16384"):
        layers.Whitening().build((None, 224, 224, 3))


def test_the_sparse_autoencoders_loss():
    layer, x = layers.SparseAutoencoder(3, sparsity=0.1, beta=2, decay=0.5), noise(6, 4)
    layer(x)
    first, bias, second, _ = layer.get_weights()
    code = 1 / (1 + np.exp(-x @ first - bias))
    on = code.mean(0)
    expected = ((code @ second - x) ** 2).sum() / 12 + ((first**2).sum() + (second**2).sum()) / 4
    expected += 2 * (0.1 * np.log(0.1 / on) + 0.9 * np.log(0.9 / (1 - on))).sum()
    assert_close(layer.losses[0], np.array(expected))
