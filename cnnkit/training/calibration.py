"""Making a model's probabilities as sure as its answers are right. Guo et al. 2017."""

from dataclasses import replace

import numpy as np

from cnnkit.data import Split
from cnnkit.data.examples import spread_rows
from cnnkit.models.model import Model, spec_of
from cnnkit.spec import UNLABELLED, Classes, Mask
from cnnkit.training import evaluation

_LEAST, _MOST = 1 / 16, 256.0
# Scores are read back from probabilities at this temperature, at which none rounds to zero.
_READING = 16.0
_MOST_VALUES = 1 << 22
_MOST_PICTURES = 200


def set_temperature(model: Model, temperature: float) -> None:
    if isinstance((spec := spec_of(model)).output, Classes):
        model.spec = replace(spec, output=replace(spec.output, temperature=temperature))


def best_temperature(scores: np.ndarray, labels: np.ndarray, examples: int) -> float:
    """Return the temperature with the least cross-entropy.

    As in Platt's method, the labels are smoothed by one error in `examples` + 2. A few examples
    that are all right could otherwise make every answer certain.
    """
    scores = scores - scores.max(1, keepdims=True)
    true = scores[np.arange(len(labels)), labels]
    others = (scores.sum(1) - true) / (scores.shape[1] - 1)
    wanted = (true + (others - true) / (examples + 2)).mean()
    low, high = _LEAST, _MOST
    # At the minimum, the mean score under the softmax is that under the labels.
    for _ in range(16):
        middle = (low * high) ** 0.5
        odds = np.exp(scores / middle)
        too_sure = ((odds * scores).sum(1) / odds.sum(1)).mean() > wanted
        low, high = (middle, high) if too_sure else (low, middle)
    return float(f"{middle:.3g}")


def _some_pixels(model: Model, split: Split, most: int) -> tuple[np.ndarray, np.ndarray]:
    random, answers, labels = np.random.default_rng(0), [], []
    for _, masks, probabilities in evaluation.answers(model, [split]):
        chosen = (masks != UNLABELLED) & (
            random.random(masks.shape) < most / len(split) / masks[0].size
        )
        answers.append(probabilities[chosen])
        labels.append(masks[chosen])
    return np.concatenate(answers), np.concatenate(labels)


def calibrate(model: Model, split: Split | None) -> None:
    """Fit a classifier's temperature on examples that it was not trained on."""
    if split is None or not isinstance(output := spec_of(model).output, Classes):
        return
    most = max(_MOST_VALUES // len(output.names), 1000)
    set_temperature(model, _READING)
    if isinstance(output, Mask):
        some = split.subset(spread_rows(len(split), _MOST_PICTURES))
        probabilities, labels = _some_pixels(model, some, most // 16)
    else:
        some = split.subset(spread_rows(len(split), most))
        probabilities = np.concatenate([*evaluation.class_probabilities(model, some)])
        labels = some.labels_for(output)
    scores = _READING * np.log(probabilities.clip(1e-37))
    set_temperature(model, best_temperature(scores, labels, len(labels)) if len(labels) else 1.0)
