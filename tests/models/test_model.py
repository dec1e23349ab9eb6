"""`cnnkit.Model` behaves as any Keras model does."""

import gc
import json
import os
import runpy
import sys
import weakref
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import cnnkit
from cnnkit import CnnkitError
from cnnkit.inputs import ImageInput
from cnnkit.ops import reuse, rows
from cnnkit.spec import Spec
from cnnkit.tasks import Mask
from tests.helpers import assert_close, noise, pixels, python


def test_plain_fit_learns_from_unpadded_arrays_and_reloads_in_a_fresh_process(few_digits):
    (x, y), (test, _) = few_digits
    model = cnnkit.models.lenet5(list("abcdefghij"))
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    history = model.fit(x[..., 0], y, epochs=12, verbose=0)
    assert history.history["accuracy"][-1] > 0.8
    assert int(model.optimizer.iterations) == 12 * 20
    model.save("model.keras")
    np.save("test.npy", test)
    code = """
import json, os, warnings
import cnnkit, keras, numpy
warnings.simplefilter("error", UserWarning)
model = keras.saving.load_model("model.keras")
print(json.dumps([model.predict(numpy.load("test.npy"), verbose=0).tolist(),
    model.spec.classes.names, int(model.optimizer.iterations),
    os.environ["TF_ENABLE_ONEDNN_OPTS"]]))
"""
    unset = {name: value for name, value in os.environ.items() if "ONEDNN" not in name}
    answers, names, steps, onednn = json.loads(python(code, env=unset))
    assert_close(np.array(answers), model(test), 1e-5)
    assert (names, steps, onednn) == (
        list("abcdefghij"),
        240,
        str(int(cnnkit.runtime.has_avx512())),
    )


@pytest.mark.parametrize(
    ("vectors", "own", "expected"),
    [("X86_V3", None, "0"), ("X86_V4", None, "1"), ("X86_V4", "0", "0")],
)
def test_onednn_is_on_only_with_avx512_and_the_users_choice_stands(
    vectors, own, expected, monkeypatch
):
    monkeypatch.setattr(os, "environ", {"TF_ENABLE_ONEDNN_OPTS": own} if own else {})
    monkeypatch.setattr(np, "show_config", lambda _: {"SIMD Extensions": {"found": [vectors]}})
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    monkeypatch.delitem(sys.modules, "tensorflow")
    runpy.run_path(cnnkit.runtime.__file__)
    assert os.environ["TF_ENABLE_ONEDNN_OPTS"] == expected


def test_grouped_steps_are_never_noticed():
    x = keras.Input((3,))
    model, batches = cnnkit.Model(x, keras.layers.Dense(1)(x)), []
    model.compile("sgd", "mse")
    data = noise(200, 3), noise(200, 1)
    model.fit(*data, batch_size=2, steps_per_epoch=10, verbose=0)
    assert int(model.optimizer.iterations) == 10
    watcher = keras.callbacks.LambdaCallback(on_train_batch_end=lambda i, logs: batches.append(i))
    model.fit(*data, 4, callbacks=[watcher], verbose=0)
    assert batches == list(range(50))
    model.fit(*data, 3, verbose=0)
    assert int(model.optimizer.iterations) == 10 + 50 + 67


def test_a_loss_that_xla_cannot_compile_still_trains():
    import tensorflow as tf

    def loss(truth, answer):
        return tf.numpy_function(lambda: np.float32(1), [], tf.float32) * (truth - answer) ** 2

    x = keras.Input((3,))
    model = cnnkit.Model(x, keras.layers.Dense(1)(x))
    model.compile("sgd", lambda truth, answer: tf.reshape(loss(truth, answer), (-1, 1)))
    losses = model.fit(noise(8, 3), noise(8, 1), epochs=2, verbose=0).history["loss"]
    assert losses[1] < losses[0]


def test_predict_keeps_order_over_uneven_batches(mnist_model, few_digits):
    x = few_digits[1][0][:53]
    assert_close(mnist_model.predict(x, batch_size=5, verbose=0), mnist_model(x), 1e-5)


def test_one_model_takes_each_form_of_input_in_turn(few_digits):
    model, x = cnnkit.models.lenet5(weights="mnist"), few_digits[1][0][:3]
    for form in (x, np.pad(x, [(0, 0), (2, 2), (2, 2), (0, 0)]), x[..., 0], x):
        assert_close(model.predict_on_batch(form), model(x), 1e-5)


def test_a_wrong_shape_says_the_right_ones(mnist_model):
    with pytest.raises(CnnkitError, match=r"\(32, 32, 1\) or \(28, 28, 1\); got \(30, 30\)"):
        mnist_model.predict(np.zeros((2, 30, 30)), verbose=0)


def test_a_spec_from_a_later_version_is_refused(mnist_model):
    with pytest.raises(CnnkitError, match="Upgrade cnnkit"):
        Spec.from_config({**mnist_model.spec.to_config(), "version": 99})


def test_files_that_are_no_models_are_named():
    keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]).save("plain.keras")
    Path("cut.keras").write_bytes(Path("plain.keras").read_bytes()[:200])
    for name, message in (
        ("plain.keras", "no cnnkit spec"),
        ("cut.keras", "not a whole"),
        ("no", "does not exist"),
    ):
        with pytest.raises(CnnkitError, match=f"{name}.*{message}"):
            cnnkit.models.load(name)


def own_model(units, activation=None, first=()):
    dense = keras.layers.Dense(units, activation)
    return keras.Sequential([keras.Input((4, 4, 3)), *first, keras.layers.Flatten(), dense])


def test_describe_never_guesses_the_scaling():
    with pytest.raises(CnnkitError, match="scaling="):
        cnnkit.describe(own_model(2), 2)
    x, own = pixels(2, 4, 4, 3), own_model(2, "softmax", [keras.layers.Rescaling(1 / 255)])
    assert_close(cnnkit.describe(own, 2)(x), own(x))


@pytest.mark.parametrize(("units", "activation"), [(2, "softmax"), (2, None), (1, "sigmoid")])
def test_a_described_model_gives_probabilities_from_raw_pixels(units, activation):
    x, own = pixels(2, 4, 4, 3), own_model(units, activation)
    y = np.asarray(own(x / 255))
    expected = {
        "softmax": y,
        None: np.exp(y) / np.exp(y).sum(1)[:, None],
        "sigmoid": np.c_[1 - y, y],
    }
    cnnkit.describe(own, ["a", "b"], scaling="0..1").save("own.keras")
    assert_close(cnnkit.models.load("own.keras")(x), expected[activation])


def test_describe_checks_the_classes():
    with pytest.raises(CnnkitError, match="3 entries"):
        cnnkit.describe(own_model(2), 3, scaling="0..1")


def test_a_model_built_again_reuses_the_compiled_step_on_its_own_weights():
    x, y = pixels(64, 28, 28).astype("float32"), np.arange(64) % 10

    def trained(seed, rate=0.1, **options):
        keras.utils.set_random_seed(seed)
        model = cnnkit.models.lenet1()
        model.compile(keras.optimizers.SGD(rate), **options)
        model.fit(x, y, shuffle=False, verbose=0)
        return model

    first = trained(1)
    before, known = first.get_weights(), len(reuse._traced)
    second = trained(2, 0.05)
    assert len(reuse._traced) == known
    plain = trained(2, 0.05, jit_compile=False)
    for ours, expected in zip(second.get_weights(), plain.get_weights(), strict=True):
        assert_close(ours, expected, 1e-3)
    assert all((a == b).all() for a, b in zip(first.get_weights(), before, strict=True))
    trained(2, keras.optimizers.schedules.CosineDecay(0.1, 9))
    trained(2, keras.optimizers.schedules.CosineDecay(0.2, 9))
    assert len(reuse._traced) == known + 2


def test_a_gradient_of_ours_does_not_keep_its_graph_alive():
    traced = tf.function(lambda x: rows.take(x, tf.constant([1, 0])))
    graph = weakref.ref(traced.get_concrete_function(tf.TensorSpec((2, 3))).graph)
    del traced
    gc.collect()
    assert graph() is None


def test_predict_and_evaluate_follow_a_change_of_scaling():
    model, x, y = cnnkit.describe(own_model(2), 2, "0..1"), pixels(4, 4, 4, 3), np.zeros(4)
    model.compile("sgd")
    model.predict(x, verbose=0), model.evaluate(x, y, verbose=0)
    model.get_layer("scaling").set_values(200, 90)
    assert_close(model.predict(x, verbose=0), model(x))
    assert model.evaluate(x, y, verbose=0) == pytest.approx(-np.log(model(x)[:, 0]).mean(), 1e-4)


def test_an_auxiliary_head_inside_a_described_model_trains_and_is_not_exported():
    head = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(7), keras.layers.Dense(2)])
    model = cnnkit.describe(own_model(2, "softmax", [cnnkit.layers.AuxiliaryHead(head)]), 2, "0..1")
    x, before = pixels(4, 4, 4, 3), head.get_weights()[0]
    side = np.asarray(keras.ops.softmax(head(x / 255)))
    expected = -(np.log(model(x)[:, 0]) + 0.3 * np.log(side[:, 0])).mean()
    model.compile("sgd")
    assert model.fit(x, np.zeros(4), verbose=0).history["loss"][0] == pytest.approx(expected, 1e-4)
    assert (head.get_weights()[0] != before).any()
    stored = tf.train.list_variables(str(cnnkit.export(model, "models/m") / "variables/variables"))
    assert [48, 7] not in [shape for _, shape in stored]


def test_class_weights_weigh_each_pixel_of_a_mask():
    x = keras.Input((2, 2, 1))
    spec = Spec(ImageInput((2, 2, 1), (2, 2)), Mask.of(2))
    model = cnnkit.Model(
        x, keras.layers.Dense(2, "softmax", kernel_initializer="zeros")(x), spec=spec
    )
    model.compile(keras.optimizers.SGD(0.0), weighted_metrics=[spec.output.metric(False)])
    pictures, masks = noise(1, 2, 2, 1), np.array([[[0, 1], [1, 1]]])
    for data in ((pictures, masks), (tf.data.Dataset.from_tensors((pictures, masks)),)):
        history = model.fit(*data, class_weight={1: 5}, verbose=0).history
        assert history["loss"] == pytest.approx([(1 + 3 * 5) / 4 * np.log(2)])
        assert history["accuracy"] == [0.25]


def test_only_a_shape_that_is_too_small_is_blamed():
    with pytest.raises(CnnkitError, match=r"`input_shape`.*too small"):
        cnnkit.models.lenet5(input_shape=(8, 8, 1))
    with pytest.raises(ValueError, match="rate") as caught:
        cnnkit.models.nin(input_shape=(16, 16, 3), dropout=7)
    assert "input_shape" not in str(caught.value)
