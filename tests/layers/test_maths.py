import itertools

import keras
import numpy as np
import pytest

from cnnkit import CnnkitError, layers
from cnnkit.layers import codes
from tests.helpers import assert_close, convolve, noise


@pytest.mark.parametrize("groups", [1, 2, 6])
def test_grouped_convolution(groups):
    x = noise(2, 7, 7, 6)
    layer = layers.Conv2D(12, 3, groups=groups, padding="same", bias_initializer="ones")
    y = layer(x)
    assert layer.kernel.shape == (3, 3, 6 // groups, 12)
    assert_close(y, convolve(x, layer.kernel.numpy(), pad=1) + 1)


def test_channels_first_is_the_same_convolution():
    x, layer = noise(2, 7, 7, 3), layers.Conv2D(4, 3, strides=2, data_format="channels_first")
    y = keras.ops.moveaxis(layer(np.moveaxis(x, 3, 1)), 1, 3)
    assert_close(y, convolve(x, layer.kernel.numpy(), stride=2))


def test_a_connection_table_has_one_kernel_for_each_entry():
    table, x = [[2, 0], [1]], noise(1, 6, 6, 3)
    layer = layers.Conv2D(2, 3, connections=table)
    y, kernels = layer(x), layer.kernel.numpy()
    assert layer.count_params() == 3 * 9 + 2
    first = convolve(x[..., [2, 0]], kernels[:, :, :2, None])
    assert_close(y, np.concatenate([first, convolve(x[..., [1]], kernels[:, :, 2:, None])], -1))


@pytest.mark.parametrize("table", [[[0]], [[0], []], [[0, 0], [1]], [[0], [3]], [[0], [-1]]])
def test_a_wrong_table_is_named(table):
    with pytest.raises(CnnkitError, match="`connections`"):
        layers.Conv2D(2, 3, connections=table).build((1, 6, 6, 3))


def test_subsampling_scales_the_sum_and_drops_a_ragged_edge():
    x, layer = noise(2, 5, 4, 3), layers.Subsampling(activation="tanh")
    layer.build(x.shape)
    layer.set_weights([weights := noise(3, seed=1), bias := noise(3, seed=2)])
    assert_close(layer(x), np.tanh(x[:, :4].reshape(2, 2, 2, 2, 2, 3).sum((2, 4)) * weights + bias))


def test_lrn_follows_the_papers_formula():
    x, expected = 50 * noise(2, 3, 3, 8), np.zeros((2, 3, 3, 8))
    for i in range(8):
        total = (x[..., max(0, i - 2) : i + 3] ** 2).sum(-1)
        expected[..., i] = x[..., i] / (2 + 1e-4 * total) ** 0.75
    assert_close(layers.LocalResponseNormalization()(x), expected, 1e-5)


def test_lrn_does_not_overflow_in_half_precision():
    y = layers.LocalResponseNormalization(dtype="mixed_float16")(np.full((1, 1, 1, 5), 1000.0))
    assert_close(keras.ops.cast(y[0, 0, 0, 2], "float32"), np.array(1000 / 502**0.75), 1e-3)


def test_rbf_gives_squared_distances_to_fixed_centres():
    x, layer = noise(4, 84), layers.RBFOutput(10)
    y = layer(x)
    assert_close(y, ((x[:, None] - codes.digit_glyphs()) ** 2).sum(-1), 1e-5)
    assert not layer.trainable_weights


@pytest.mark.parametrize("centres", [codes.digit_glyphs(), codes.seeded_codes(100, 84, 0)])
def test_centres_are_signs_far_apart(centres):
    assert set(centres.ravel()) == {-1, 1}
    assert min((a != b).sum() for a, b in itertools.combinations(centres, 2)) >= 12


def test_codes_are_seeded_and_distinct_even_when_short():
    assert (codes.seeded_codes(5, 84, 3) == codes.seeded_codes(5, 84, 3)).all()
    assert len(np.unique(codes.seeded_codes(8, 3, 0), axis=0)) == 8
