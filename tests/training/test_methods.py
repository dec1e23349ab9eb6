import keras
import numpy as np
import tensorflow as tf

import cnnkit
from cnnkit import layers
from cnnkit.training.methods import levenberg_marquardt, rbm
from tests.helpers import assert_close, noise


def test_curvature_equals_a_sum_over_connections():
    chain = [
        layers.Conv2D(1, 2, activation="tanh"),
        layers.Subsampling(activation="tanh"),
        keras.layers.Flatten(),
        layers.Dense(2, "tanh"),
    ]
    x = noise(3, 3, 3, 1)
    keras.Sequential(chain)(x)
    kernel, gain, dense = (chain[i].kernel.numpy().squeeze() for i in (0, 1, 3))
    expected = [np.zeros(shape) for shape in ((2, 2), (), (), (), 2, 2)]
    for image in x[..., 0]:
        patches = [image[i : i + 2, j : j + 2] for i, j in np.ndindex(2, 2)]
        maps = np.tanh([(patch * kernel).sum() for patch in patches])
        pooled = np.tanh(gain * maps.sum())
        at_top = 2 * (1 - np.tanh(pooled * dense) ** 2) ** 2
        at_pool = (1 - pooled**2) ** 2 * (dense**2 * at_top).sum()
        at_maps = (1 - maps**2) ** 2 * gain**2 * at_pool
        at_kernel = sum(h * patch**2 for h, patch in zip(at_maps, patches, strict=True))
        terms = (
            at_kernel,
            at_maps.sum(),
            at_pool * (maps**2).sum(),
            at_pool,
            at_top * pooled**2,
            at_top,
        )
        expected = [total + term / 3 for total, term in zip(expected, terms, strict=True)]
    found = levenberg_marquardt.curvatures(chain, tf.constant(x), squashed=False)
    for ours, theirs in zip(found, expected, strict=True):
        assert_close(tf.squeeze(ours), np.asarray(theirs))


def test_lenet5s_paper_recipe_learns(few_digits):
    model = cnnkit.train("lenet5", few_digits, "paper", epochs=3, verbose=False)
    assert_close(np.array(model.history.history["learning_rate"]), np.array([5e-4, 5e-4, 2e-4]))
    assert cnnkit.evaluate(model, few_digits).accuracy > 0.8


def test_contrastive_divergence_equals_numpy():
    def sigmoid(a):
        return 1 / (1 + np.exp(-a))

    v, w, b, a = sigmoid(noise(5, 4)), noise(4, 3, seed=1), noise(3, seed=2), noise(4, seed=3)
    uniform = sigmoid(noise(5, 3, seed=4))
    h = sigmoid(v @ w + b)
    dream = sigmoid((uniform < h) @ w.T + a)
    echo = sigmoid(dream @ w + b)
    expected = [(v.T @ h - dream.T @ echo) / 5, (h - echo).mean(0), (v - dream).mean(0)]
    for ours, theirs in zip(
        rbm.statistics(tf.constant(v), w, b, a, uniform)[0], expected, strict=True
    ):
        assert_close(ours, theirs)
