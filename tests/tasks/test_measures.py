"""Each task's figures and losses, beside scikit-learn's or a hand's."""

import numpy as np
import pytest
from sklearn import metrics

from cnnkit import Stage
from cnnkit.tasks import Classes, Labels, Mask, Number
from cnnkit.tasks.labels import best_thresholds
from tests.helpers import noise

TRUTH = noise(200, 4) > [0, 0.5, 1, -1]
SCORES = (1 / (1 + np.exp(-(2 * TRUTH - 1 + noise(200, 4, seed=1))))).round(1)


def test_labels():
    result = Labels.of(4).measure([(TRUTH[:50], SCORES[:50]), (TRUTH[50:], SCORES[50:])], "test")
    assert result.f1 == pytest.approx(metrics.f1_score(TRUTH, SCORES >= 0.5, average="macro"))
    precision = metrics.average_precision_score(TRUTH, SCORES)
    assert result.mean_average_precision == pytest.approx(precision)


def test_classes():
    labels, chosen = TRUTH.sum(1) % 4, SCORES.argmax(1)
    result = Classes.of(4).measure([(labels, SCORES)], "test")
    assert result.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(labels, chosen)
    )
    ours = [
        [row[key] for row in result.per_class().values()] for key in ("precision", "recall", "f1")
    ]
    assert np.allclose(ours, metrics.precision_recall_fscore_support(labels, chosen)[:3])


def test_a_number():
    truth, answers = noise(50, 1), noise(50, 1) + noise(50, 1, seed=1) / 2
    result = Number().measure([(truth, answers)], "test")
    assert result.r2 == pytest.approx(metrics.r2_score(truth, answers))
    assert result.mean_absolute_error == pytest.approx(metrics.mean_absolute_error(truth, answers))
    task = Number(centre=10.0, spread=4.0)
    assert float(task.loss(False)(np.array([[12.0]]), np.array([[20.0]]))) == 4
    assert float(task.loss(True)(np.array([[12.0]]), np.array([[2.5]]))) == 4


def test_thresholds_are_each_labels_own_only_where_it_has_enough_examples():
    truth = np.arange(100)[:, None] < [50, 40, 3]
    probabilities = np.where(truth, [0.31, 0.99, 0.31], [0.21, 0.81, 0.01])
    assert best_thresholds(truth, probabilities) == (0.3, 0.825, 0.3)


def test_smoothing_on_masks_leaves_out_unlabelled_pixels():
    loss = Mask.of(2).loss(False, Stage(1, 1, smoothing=0.2))
    each = loss(np.array([[[0, 255]]]), np.array([[[[0.8, 0.2], [0.5, 0.5]]]], "float32"))
    assert np.mean(each) == pytest.approx(-0.9 * np.log(0.8) - 0.1 * np.log(0.2))
