"""Every figure is from examples that the model never saw, and says how sure it is."""

import json
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest

import cnnkit
from cnnkit import CnnkitError, statistics
from cnnkit.tasks.named_classes import best_temperature
from tests.helpers import assert_close, noise, pixels, tiny_classifier, write_photos

X, Y = pixels(300, 8, 8, 3), np.arange(300) % 2
NOISE = X[:200], Y[:200]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A model that has learned noise by heart."""
    keras.utils.set_random_seed(0)  # A module's fixture comes before each test's own seed.
    folder, recipe = tmp_path_factory.mktemp("run"), cnnkit.Recipe((cnnkit.Stage(8, 8, 0.03),))
    cnnkit.train(tiny_classifier(2), NOISE, recipe, out=folder, validation_fraction=0.3)
    return folder


def test_evaluate_measures_the_held_out_part_as_the_report_did(run):
    result, metrics = cnnkit.evaluate(run, NOISE), json.loads((run / "metrics.json").read_bytes())
    assert (result.split, result.examples) == ("validation", 60)
    assert result.accuracy == metrics["validation_accuracy"] < 0.7
    assert [*result.interval] == metrics["validation_interval"]
    assert (
        f"validation split, 60 examples; 95% interval {result.interval[0]:.2%}"
        in (run / "report.html").read_text()
    )


def test_evaluate_takes_a_split_and_leaves_out_what_was_trained_on(run):
    model = cnnkit.models.load(run)

    def counted(data, split=None):
        result = cnnkit.evaluate(model, data, split=split)
        return result.split, result.examples

    assert counted(NOISE, "train") == ("train", 140)
    assert counted(NOISE, "all") == ("all", 200)
    assert counted((X, Y)) == ("validation", 160)
    assert counted((X[200:], Y[200:])) == ("all", 100)
    assert counted(((X[200:], Y[200:]), NOISE)) == ("test", 60)
    loaded = cnnkit.data.load(NOISE, 0.3)
    assert counted(cnnkit.data.load(NOISE, 0)) == counted(loaded.validation) == ("validation", 60)
    with pytest.raises(CnnkitError, match="trained on all of these"):
        counted((X[loaded.train.rows], Y[loaded.train.rows]))
    with pytest.raises(CnnkitError, match="no test split"):
        counted(NOISE, "test")


def test_plain_fit_on_a_pipeline_is_recorded_too():
    model, data = tiny_classifier(2), cnnkit.data.load(NOISE)
    model.compile("sgd", jit_compile=False)
    model.fit(cnnkit.data.pipeline(data.train, model), verbose=0)
    assert cnnkit.evaluate(model, NOISE).examples == len(data.validation)


def test_trained_weights_bring_their_record(digits, mnist_model):
    assert digits.validation.among(mnist_model.trained_on).all()
    assert not digits.test.among(mnist_model.trained_on).any()


def test_evaluate_takes_what_train_takes():
    counts = {"train/red": 3, "train/blue": 3, "test/Red": 2, "test/green": 2}
    result = cnnkit.evaluate(tiny_classifier(["blue", "red"]), write_photos("photos", counts))
    assert result.per_class()["red"]["examples"] == result.examples == 2
    assert cnnkit.evaluate(tiny_classifier(["blue", "red"]), write_photos("b", {"RED": 1})).examples
    with pytest.raises(CnnkitError, match=r"does not know.*green"):
        cnnkit.evaluate(tiny_classifier(["blue", "red"]), Path("photos/test"))


def test_intervals():
    # Newcombe 1998, table I.
    assert statistics.interval(81 / 263, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert statistics.interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        right = random.binomial(1000, random.beta(8, 2, 30))
        low, high = statistics.grouped_interval(right, np.full(30, 1000))
        covered += low < 0.8 < high
    assert 0.93 < covered / 400 < 0.995


def test_the_temperature_that_made_the_labels_is_found():
    scores = noise(20_000, 5) * 6
    labels = (scores / 3 + np.random.default_rng(1).gumbel(size=scores.shape)).argmax(1)
    assert best_temperature(scores, labels) == pytest.approx(3, rel=0.03)
    # Two right answers out of two earn a probability of 3/4.
    assert best_temperature(np.eye(2), np.arange(2)) == pytest.approx(1 / np.log(3), rel=0.01)


def test_scores_are_calibrated_and_stored(run):
    model = cnnkit.models.load(run)
    temperature, calibrated = model.spec.classes.temperature, model.predict(X[200:], verbose=0)
    model.spec = replace(model.spec, output=model.spec.output.uncalibrated())
    raw = model.predict(X[200:], verbose=0).astype(float)
    assert raw.max(1).mean() > 0.75 > 0.65 > calibrated.max(1).mean()
    softened = raw ** (1 / temperature)
    assert_close(calibrated, softened / softened.sum(1, keepdims=True))


def test_the_shipped_model_is_as_sure_as_it_is_right(mnist_model, digits):
    result = cnnkit.evaluate(mnist_model, digits)
    assert result.scores.mean() == pytest.approx(result.accuracy, abs=0.004)
    assert np.median(mnist_model.predict(pixels(50, 28, 28), verbose=0).max(1)) < 0.9
