"""`train auto`, the ridge head, balance, and knowing what is unknown."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cnnkit
from cnnkit import CnnkitError, Recipe, Stage
from cnnkit.models.novelty import log_distance
from cnnkit.recipe import RIDGE_HEAD
from cnnkit.training import auto, ridge, trainer, unknown
from tests.helpers import (
    assert_close,
    noise,
    pixels,
    reviews,
    tiny_classifier,
    write_photos,
    write_scenes,
    write_sounds,
)


def test_ridge_equals_fitting_again_without_each_group():
    x, weights = noise(30, 4) * [1, 5, 0.2, 1] + 3, 1 + np.arange(30) % 3
    y, keys = x @ noise(4, 2, seed=1) + noise(30, 2, seed=2), np.arange(30)
    keys[:7], keys[7:9] = 0, 7  # One group is larger than the features are many.
    found, spread = ridge.fit(x, y, weights, keys), ridge._spread_of(x)

    def plain(rows):
        design, own = np.c_[x / spread, np.ones(30)], weights[rows, None] / weights.mean()
        penalty = np.diag([4 * found.penalty] * 4 + [0])
        normal = design[rows].T @ (own * design[rows]) + penalty
        return design @ np.linalg.solve(normal, design[rows].T @ (own * y[rows]))

    assert_close(x @ found.kernel + found.bias, plain(keys >= 0))
    assert_close(found.held_out, np.array([plain(keys != keys[i])[i] for i in range(30)]), 1e-3)


@pytest.mark.whole_report
def test_from_a_small_uneven_folder_to_a_served_unknown(small_backbones, command):
    write_photos("photos", {"red": 24, "green": 3, "blue": 9})
    Image.fromarray(pixels(5, 6, 3).repeat(4, 0).repeat(4, 1)).save("other.png")
    trained = command("train", "auto", "photos", "--json")
    assert "Chose convnext_tiny with ImageNet weights" in trained.stderr
    assert "The report has no" not in trained.stderr
    metrics, run = json.loads(trained.stdout), "runs/auto-photos"
    assert (metrics["validation_examples"], metrics["validation_accuracy"]) == (36, 1)
    assert "finished already" in command("train", "auto", "photos").stderr
    result = json.loads(command("evaluate", run, "photos", "--csv", "a.csv", "--json").stdout)
    assert (result["split"], result["examples"], result["f1"]) == ("cross-validation", 36, 1)
    assert Path("a.csv").read_text().splitlines()[1].startswith("blue/0.jpg,blue,blue,0.9")
    version, inputs = cnnkit.export(run, "models/m"), ["photos/green/0.jpg", "other.png"]
    for target in (run, version):
        known, other = cnnkit.predict(target, inputs)
        assert (known.label, known.unknown, other.unknown) == ("green", False, True)
    assert_close(np.array(known.outputs["features"]), cnnkit.features(run, inputs)[0], 1e-3)


def test_cross_validation_does_not_flatter_random_labels():
    pictures, labels = pixels(60, 8, 8, 3), ["a", "b"] * 30
    model = cnnkit.train(
        tiny_classifier(2), (pictures, labels), Recipe((RIDGE_HEAD,)), verbose=False
    )
    assert cnnkit.evaluate(model, (pictures, labels), split="train").accuracy > 0.85
    assert cnnkit.evaluate(model, (pictures, labels)).accuracy < 0.65
    with pytest.raises(CnnkitError, match="trained on all"):
        cnnkit.evaluate(model, (pictures[:10], labels[:10]))
    held = cnnkit.data.load((pictures, labels), 0.2)
    model = cnnkit.train(tiny_classifier(2), held, Recipe((RIDGE_HEAD,)), verbose=False)
    assert (model.cross_validated, cnnkit.evaluate(model, held).examples) == (None, 12)


@pytest.mark.parametrize("task", ["labels", "number"])
def test_a_ridge_head_for_other_tasks(task):
    levels = pixels(80, 1, 1, 3)
    pictures, (red, green) = levels.repeat(8, 1).repeat(8, 2), levels[:, 0, 0, :2].T
    targets = np.stack([red > 128, green > 80], 1) if task == "labels" else 1000.5 + red
    data = cnnkit.data.load((pictures, targets), task=task)
    model = cnnkit.describe(tiny_classifier(2).layers[2], data.task, "0..1")
    cnnkit.train(model, data, Recipe((RIDGE_HEAD,)), verbose=False)
    result = cnnkit.evaluate(model, data)
    assert (result.examples, result.quality > 0.9) == (80, True)
    assert cnnkit.evaluate(model, (pictures, targets), split="train").quality > 0.9


@pytest.mark.parametrize(("rate", "pays"), [(1e-2, True), (1e-12, False)])
def test_tuning_is_kept_only_if_it_beats_the_head(
    rate, pays, small_backbones, few_digits, monkeypatch
):
    monkeypatch.setattr(trainer, "FEWEST_FOR_TUNING", 100)
    data = cnnkit.data.load(few_digits[0])
    model = auto.backbone(auto.SQUARE.reshaped((32, 32, 3)), data.task)
    frozen, tuned = (model.get_layer(name).kernel for name in ("down4", "down5"))
    before = frozen.numpy(), tuned.numpy()
    second = Stage(12 if pays else 1, 32, rate, train_from="down5_norm", if_it_pays=True)
    cnnkit.train(model, data, Recipe((RIDGE_HEAD, second)), verbose=False)
    assert (frozen.numpy() == before[0]).all()
    assert (tuned.numpy() != before[1]).any() == pays
    assert cnnkit.evaluate(model, data).split == ("validation" if pays else "cross-validation")


def test_auto_chooses_for_each_kind_of_data(digits):
    sources = [reviews(8), write_sounds("sounds", {"a": 300, "b": 900}, 2), write_scenes("set", 3)]
    found = [auto.choose(data).network for data in (*map(cnnkit.data.load, sources), digits)]
    assert found == ["textcnn", "musicnet", "convnext_tiny", "nin"]
    wide = auto.choose(cnnkit.data.load((pixels(4, 20, 80, 3), [0, 1] * 2))).trained_input
    assert (wide.framing, wide.shape) == ("stretch", (96, 448, 3))
    assert cnnkit.train("auto", reviews(20), epochs=1, verbose=False).name == "textcnn"


def test_auto_learns_masks_with_a_decoder(small_backbones, monkeypatch):
    monkeypatch.setattr(auto, "SQUARE", auto.SQUARE.reshaped((96, 96, 3)))
    model = cnnkit.train("auto", write_scenes("set", 8, size=(24, 24)), verbose=False)
    assert cnnkit.evaluate(model, write_scenes("new", 4, size=(24, 24), seed=9)).mean_iou > 0.85


def test_balance_takes_the_shares_out_of_the_odds():
    data = cnnkit.data.load((pixels(40, 8, 8, 3), ["common"] * 32 + ["rare"] * 8), 0)
    model, still = tiny_classifier(data.class_names), Recipe((Stage(1, 40, 1e-12),))
    plain, balanced = (
        cnnkit.train(model, data, still, verbose=False, balance=balance)(pixels(3, 8, 8, 3)).numpy()
        for balance in (False, None)
    )
    assert_close(balanced[:, 1] / balanced[:, 0], 4 * plain[:, 1] / plain[:, 0], 1e-3)


def test_masks_are_balanced_by_their_pixels():
    data = cnnkit.data.load(write_scenes("set", 2, size=(64, 32)), 0)
    # The skies have 6 and 7 of the 64 rows.
    assert data.task.balanced(data.train).offsets == pytest.approx((np.log(115 / 13) / 4, 0), 1e-2)


def test_about_97_percent_of_new_examples_are_known():
    classes, keys = np.arange(3000) % 3, np.arange(600)
    features = noise(3000, 20) + 4 * np.eye(20, dtype="float32")[classes]
    for held_out in (None, features[600:1500]):
        novelty = unknown.of_features(features[:600], classes[:600], keys, held_out)
        known = np.asarray(novelty.of({"features": features[1500:]})) <= novelty.threshold
        assert 0.95 < known.mean() < 0.99
        assert np.min(novelty.of({"features": -features[:50]})) > np.median(
            novelty.of({"features": features})
        )
    nearest = log_distance(np.array([[1, 0], [0, 1]], "float16"), np.array([[3.0, 4.0]]))
    assert float(nearest[0]) == pytest.approx(np.log(1 - 0.8 + 1e-3), 1e-5)


def test_the_digit_model_knows_digits_and_not_patterns(mnist_model, exported, few_digits):
    patterns = (pixels(20, 7, 7) > 128).repeat(4, 1).repeat(4, 2)
    for target in (mnist_model, exported):
        digits, others = (cnnkit.predict(target, own) for own in (few_digits[1][0], patterns))
        assert np.mean([answer.unknown for answer in digits]) <= 0.06
        assert np.mean([answer.unknown for answer in others]) >= 0.85
    model = cnnkit.models.lenet5(weights="mnist")
    model.compile("sgd", run_eagerly=True)
    model.fit(*(own[:2] for own in few_digits[0]), verbose=0)
    assert model.novelty is None
