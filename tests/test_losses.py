import numpy as np
import pytest

from cnnkit import losses

DISTANCES, LABELS = np.array([[1.0, 4.0, 9.0], [300.0, 2.0, 250.0]], "float32"), np.array([0, 2])


def test_mse_is_the_true_classs_distance():
    assert float(losses.RBFMeanSquaredError()(LABELS, DISTANCES)) == 125.5


def test_map_adds_the_penalty_term():
    penalties = np.log(np.exp(-3.0) + np.exp(-DISTANCES.astype(float)).sum(1))
    expected = np.mean(np.array([1, 250]) + penalties)
    assert float(losses.RBFMaximumAPosteriori(j=3)(LABELS, DISTANCES)) == pytest.approx(expected)
    loss = losses.RBFMaximumAPosteriori(j=3, from_scores=True)
    reloaded = type(loss).from_config(loss.get_config())
    assert float(reloaded(LABELS, -DISTANCES)) == pytest.approx(expected)
