import json
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest

import cnnkit
from cnnkit import CnnkitError, Recipe, Stage
from cnnkit.tasks import Classes
from cnnkit.training import optimizers
from tests.helpers import assert_close, noise, pixels, tiny_classifier, write_photos


def test_momentum_is_the_papers_update():
    weight = keras.Variable(expected := noise(5))
    optimizer, velocity = cnnkit.training.Momentum(0.01), 0
    for step, rate in enumerate([0.01, 0.01, 0.001, 0.001]):
        optimizer.learning_rate, gradient = rate, noise(5, seed=step + 1) / 1000
        optimizer.apply([gradient], [weight])
        velocity = 0.9 * velocity - 0.0005 * rate * expected - rate * gradient
        expected = expected + velocity
    assert_close(weight - noise(5), expected - noise(5), 5e-3)
    assert_close(optimizer.momentums[0], velocity, 1e-5)


def test_alexnets_paper_recipe():
    recipe = cnnkit.models.info("alexnet").recipes["paper"]
    model = cnnkit.models.alexnet(input_shape=(67, 67, 3), include_top=False, **recipe.build)
    layers = [model.get_layer(f"conv{i}") for i in range(1, 6)]
    assert [float(layer.bias[0]) for layer in layers] == [0, 1, 0, 1, 1]
    assert [layer.kernel.numpy().std() for layer in layers] == pytest.approx([0.01] * 5, rel=0.02)
    rate, (plateau,) = optimizers.schedule_for(recipe.stages[0], 10, Classes.of(2))
    model.compile(optimizer := optimizers.named(recipe.stages[0], rate))
    plateau.set_model(model)
    rates = []
    for epoch, accuracy in enumerate([0.1, 0.2] + [0.2] * 13):
        plateau.on_epoch_end(epoch, {"val_accuracy": accuracy})
        rates.append(float(optimizer.learning_rate))
    assert rates == pytest.approx([1e-2] * 4 + [1e-3] * 3 + [1e-4] * 3 + [1e-5] * 5)


X = pixels(12, 8, 8, 3) // np.array([1, 2, 4], "uint8") + np.array([0, 9, 30], "uint8")
MEAN, LOW, HIGH = X.mean((0, 1, 2)), X.min((0, 1, 2)), X.max((0, 1, 2))
SCALED = {
    "z_score": (X - MEAN) / X.std((0, 1, 2)),
    "min_max": (X - LOW) / (HIGH - LOW),
    "mean_normalisation": (X - MEAN) / (HIGH - LOW),
    "mean_subtraction": X - MEAN,
    "unit_length": X / np.linalg.norm(X.reshape(12, -1), axis=1)[:, None, None, None],
}


@pytest.mark.parametrize("method", SCALED)
def test_scaling_is_fitted_and_stored(method):
    model = tiny_classifier(2)
    model.predict(X, verbose=0)
    cnnkit.adapt(model, cnnkit.data.load((X, np.arange(12) % 2), 0).train, method)
    model.save("model.keras")
    loaded = cnnkit.models.load("model.keras")
    assert_close(loaded.get_layer("scaling")(X), SCALED[method])
    assert_close(model.predict(X, verbose=0), loaded(X))


@pytest.mark.parametrize("loss", ["rbf_mse", "rbf_map"])
def test_lenet5_learns_by_the_papers_losses(loss, few_digits):
    recipe = Recipe((Stage(8, 32, 3e-3, loss=loss),), {"kernel_initializer": "lecun_uniform"})
    model = cnnkit.train("lenet5", few_digits, recipe, verbose=False)
    assert cnnkit.evaluate(model, few_digits).accuracy > 0.8


def test_a_head_is_trained_on_an_unchanged_body(few_digits, mnist_model):
    parity = tuple((x, np.where(y % 2, "odd", "even")) for x, y in few_digits)
    mnist_model.save("earlier.keras")
    model = cnnkit.train(
        "lenet5", parity, "head", weights="earlier.keras", out="run", verbose=False
    )
    assert (
        model.get_layer("C5").kernel.numpy() == mnist_model.get_layer("C5").kernel.numpy()
    ).all()
    assert cnnkit.evaluate("run", parity).accuracy > 0.9
    tuned = cnnkit.train("lenet5", parity, weights="run", epochs=1, out="tuned", verbose=False)
    assert [line.split(",")[1] for line in Path("tuned/history.csv").read_text().split()[-2:]] == [
        "1",
        "2",
    ]
    assert cnnkit.evaluate(tuned, parity).accuracy > 0.9


@pytest.fixture
def photos():
    return write_photos("photos", {"red": 10, "blue": 10})


def test_an_own_model_learns_and_takes_the_class_names(photos):
    model = cnnkit.train(tiny_classifier(2), photos, Recipe((Stage(5, 4, 0.01),)), out="run")
    assert model.spec.classes.names == ("blue", "red")
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert (metrics["test_accuracy"], metrics["validation_accuracy"]) == (None, 1.0)
    assert json.loads(Path("run/run.json").read_text())["versions"]["keras"] == keras.__version__
    assert list(Path("run/tensorboard").glob("events*"))
    assert not Path("run/checkpoints").exists()


def test_nan_stops_training_and_keeps_the_last_good_model(photos):
    good = Stage(2, 4, 0.01)
    recipe = Recipe((good, replace(good, learning_rate=1e38, optimizer="momentum", weight_decay=1)))
    with pytest.raises(CnnkitError, match=r"NaN.*run/model.keras"):
        cnnkit.train(tiny_classifier(2), photos, recipe, out="run")
    assert cnnkit.evaluate("run", photos).accuracy > 0.9


def test_a_full_disk_is_named_and_loses_nothing(monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    Path("metrics.json").write_text("old")
    monkeypatch.setattr(cnnkit.files, "flush_to_disk", full)
    with pytest.raises(OSError, match=r"No space.*metrics.json"):
        cnnkit.files.write_json(Path("metrics.json"), {})
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("metrics.json", "old")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"recipe": "slow"}, "'slow'.*fast"),
        ({"recipe": "head"}, "`weights`"),
        ({"epochs": 0}, "`epochs`"),
        ({"seed": -1}, "`seed`"),
    ],
)
def test_wrong_settings_are_named(arguments, message):
    with pytest.raises(CnnkitError, match=message):
        cnnkit.train("lenet5", "digits", **arguments)
