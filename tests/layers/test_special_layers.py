"""The layers of single networks, against their formulas as plain loops."""

import numpy as np
import pytest
from keras.ops import convert_to_numpy as to_numpy

from cnnkit import layers
from tests.helpers import assert_close, convolve, noise, tone


def test_s_cells_follow_the_papers_formula():
    layer, x = layers.SCells(3, 3, selectivity=1.5), abs(noise(2, 5, 5, 2))
    layer.build(x.shape)
    a, b = abs(noise(3, 3, 2, 3, seed=1)), 5 * abs(noise(3, seed=2))
    layer.set_weights([a, b])
    assert layer.c.sum() == pytest.approx(1)
    v = np.sqrt(convolve(x**2, layer.c))
    assert_close(layer(x), 1.5 * ((1 + convolve(x, a)) / (1 + 1.2 * b * v) - 1).clip(0))


def test_c_cells_follow_the_papers_formula():
    x, d = abs(noise(2, 4, 4, 3)), np.full((2, 2, 1, 3), 5.0)
    excitation = convolve(x, d)
    y = ((1 + excitation) / (1 + excitation.mean(-1, keepdims=True)) - 1).clip(0)
    assert_close(layers.CCells(2)(x), y / (0.5 + y))


def test_mixed_cells_answer_to_what_lies_between_them():
    references = np.array([[[1, 0, 0], [0, 2, 0]], [[1, 1, 0.5], [0, 0, 0]]], "float32")
    answers = []
    for mixed in (1, 2):
        layer = layers.CompetitiveOutput(2, 2, mixed)
        layer.build((None, 3))
        layer.set_weights([references])
        answers.append(to_numpy(layer(np.array([[1.0, 1.0, 0.0]])))[0])
    assert_close(np.array(answers), np.array([[0.7071, 0.9428], [1, 0.9428]]), 1e-2)


def test_sentence_features_equal_a_loop_over_each_sentence_alone():
    layer = layers.SentenceConvolution(9, 4, widths=(2, 3), filters=2, channels=(False, True))
    ids = np.array([[3, 8, 2, 5, 5], [4, 0, 0, 0, 0], [0, 0, 0, 0, 0]])
    layer.build(ids.shape)
    for seed, weight in enumerate(layer.weights):
        weight.assign(noise(*weight.shape, seed=seed))
    table, expected = sum(channel.numpy() for channel in layer.embeddings), []
    for row in ids:
        x = np.pad(table[row[row > 0]], [(2, 2), (0, 0)])
        for kernel in (weight.numpy() for weight in layer.kernels):
            sums = [
                np.tensordot(x[i : i + len(kernel)], kernel, 2)
                for i in range(len(x) - len(kernel) + 1)
            ]
            expected.append(np.max(sums, 0))
    assert_close(layer(ids), (np.reshape(expected, (3, 4)) + layer.bias.numpy()).clip(0))


def test_a_tone_lights_its_own_mel_band_whatever_else_is_in_the_batch():
    layer = layers.LogMelSpectrogram(8000, 80, 256, bins=40)
    frames = to_numpy(layer(np.stack([tone(1000) / 1000, tone(3000)])))
    mel = [np.log(1 + hertz / 700) for hertz in (20, 1000, 3000, 4000)]
    expected = [round(41 * (m - mel[0]) / (mel[3] - mel[0])) - 1 for m in mel[1:3]]
    assert frames[:, 10].argmax(1).tolist() == expected
    assert_close(layer(tone(1000)[None] / 1000), frames[:1])


def test_centre_match_equals_a_loop_over_shifts():
    layer, x = layers.CentreMatch(), 10 * noise(1, 8, 4, 6)
    layer.build(x.shape)
    layer.set_weights([weights := noise(4, 2, seed=1)])
    older, newer = (v / np.linalg.norm(v, axis=-1, keepdims=True) for v in np.split(x[0], 2, -1))
    padded, expected = np.pad(newer, [(2, 2), (1, 1), (0, 0)]), np.zeros((9, 5))
    for row, column in np.ndindex(9, 5):
        cosines = (padded[row : row + 4, column : column + 2] * older[2:6, 1:3]).sum(-1)
        expected[row, column] = (weights * cosines).mean()
    assert_close(layer(x)[0, ..., 0], expected)


def test_a_pyramid_level_is_yuv_and_ignores_the_lighting():
    red = np.zeros((1, 4, 4, 3), "float32") + np.array([1, 0, 0])
    assert_close(layers.PyramidLevel(2, None)(red)[0, 0, 0], np.array([0.299, -0.14713, 0.615]))
    layer, x = layers.PyramidLevel(1, 5, floor=1e-6), noise(1, 12, 10, 3)
    assert_close(layer(3 * x + 2), layer(x), 1e-3)
