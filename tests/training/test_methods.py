import keras
import numpy as np
import tensorflow as tf

import cnnkit
from cnnkit import layers
from cnnkit.training.methods import levenberg_marquardt, rbm, self_organisation, verification
from tests.helpers import assert_close, noise, pixels, tiny_classifier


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


def test_after_learning_one_patch_a_cell_fires_above_the_papers_cosine():
    layer, patch = layers.SCells(1, 5, selectivity=4.0, speed=1e5), abs(noise(1, 5, 5, 1))
    self_organisation.reinforce(layer, tf.constant(patch), layer(patch))
    others = abs(patch + noise(200, 5, 5, 1, seed=1) * np.linspace(0, 3, 200)[:, None, None, None])
    c, others = layer.c.ravel(), others.astype("float32")
    rows, own = others.reshape(200, -1), patch.ravel()
    cosines = rows @ (c * own) / np.sqrt((rows**2 @ c) * (own**2 @ c))
    assert 0.2 < (cosines > 0.8).mean() < 0.9
    assert_close(tf.reshape(layer(others), [-1]), 4 * (cosines / 0.8 - 1).clip(0), 1e-3)


def test_a_plane_learns_only_from_a_cell_that_wins_its_column():
    responses = np.zeros((1, 12, 12, 3), "float32")
    responses[0, 0, 0, 0], responses[0, 11, 11, 0] = 5, 4
    responses[0, 0, 0, 1], responses[0, 8, 2, 2] = 3, 1
    chosen = self_organisation.representatives(tf.constant(responses))
    assert np.argwhere(chosen[0]).tolist() == [[0, 0, 0], [8, 2, 2]]


def test_the_neocognitron_classifies_digits_with_no_gradient(few_digits):
    model = cnnkit.train("neocognitron", few_digits, verbose=False)
    assert cnnkit.evaluate(model, few_digits).accuracy > 0.8


def test_the_verification_loss_and_its_margin():
    distances, same = (
        tf.constant([3.0, 1.0, 0.5, 4.0, 2.0]),
        tf.constant([False, True, True, False, True]),
    )
    assert float(verification.best_margin(distances, tf.where(same, 1.0, -1.0))) == 2
    assert verification.pair_loss(distances, same, 3.5).numpy().tolist() == [
        0.125,
        0.5,
        0.125,
        0,
        2,
    ]


def test_penalties_add_to_the_loss():
    model, data = tiny_classifier(2), (pixels(4, 8, 8, 3), [0, 1, 0, 1])
    kernel = model.get_weights()[0]

    def loss(**penalties):
        recipe = cnnkit.Recipe((cnnkit.Stage(1, 4, 0.0, **penalties),))
        return cnnkit.train(
            model, data, recipe, validation_fraction=0, verbose=False
        ).history.history["loss"][0]

    expected = 0.1 * abs(kernel).sum() + 0.5 * (kernel**2).sum()
    assert_close(np.array(loss(l1=0.1, l2=0.5) - loss()), expected)


def test_rate_factors_go_by_layer_and_by_weight():
    layer = layers.Dense(1, kernel_initializer="zero", name="last")
    layer.build((None, 1))
    optimizer = cnnkit.training.Momentum(1.0, rate_factors={"bias": 2, "last": 0.1})
    optimizer.apply([np.ones((1, 1), "float32"), np.ones(1, "float32")], layer.weights)
    assert_close(np.concatenate(layer.get_weights(), axis=None), np.array([-0.1, -0.2]))
